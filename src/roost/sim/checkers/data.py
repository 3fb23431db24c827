"""Invariant 8: no replica starts without data that exists, and no data goes unasked.

It judges by what tasks really wrote, which a restore does not take back. A restored server is
excused only for a node that it has given up waiting for.
"""

from typing import NamedTuple

from roost.model.allocation import Allocation
from roost.model.commands import Command, DeleteClaim, DeleteVolume, StopJob
from roost.model.stack import STACK_META
from roost.model.volume import Claim, Volume, VolumeLease
from roost.sim.checkers import facts
from roost.sim.checkers.checker import Checker, Evidence
from roost.sim.keeper import Keeper, Run
from roost.sim.server import Commit
from roost.sim.trace import Violation, named

_RULE = "invariant 8"


class Tie(NamedTuple):
    job: str
    group: str
    slot: int
    source: str  # A volume's, or the path of a bind.


class Place(NamedTuple):
    node_id: str
    volume_id: str = ""  # Or the path of a configured volume.


class Data(Checker):
    def __init__(self, evidence: Evidence) -> None:
        super().__init__(evidence)
        self._placed: dict[str, Allocation] = {}  # Every one there has been, oldest first.
        self._to_write: dict[str, dict[Tie, Place]] = {}  # By allocation.
        self._written: dict[Tie, Place] = {}
        self._given_up: set[str] = set()  # The volumes and sticky disks that may be deleted.
        self._lineage: dict[str, str] = {}  # Of the volumes that have moved, which `Copies` judges.
        self._started: set[str] = set()
        self._stack_jobs: set[str] = set()

    def restored(self) -> None:
        self._to_write.clear()

    def allocation(self, old: Allocation | None, new: Allocation) -> None:
        if old is None:
            self._placed[new.id] = new
            self._to_write[new.id] = self._ties(new)
        if new.canary:  # Its disk is its own, and goes with it if it is not promoted.
            self._given_up.add(new.id)

    def committed(self, commit: Commit) -> None:
        born = [new for _, _, old, new in commit.writes if old is None and new is not None]
        claims = {old.id: old for _, _, old, _ in commit.writes if isinstance(old, Claim)}
        placed_now = {each.id for each in born if isinstance(each, Allocation)}
        for _, _, _, new in commit.writes:
            if isinstance(new, Volume):
                self._follow_move(new)
        for command in commit.commands:
            self._hear(command, claims, placed_now)
        for each in born:
            if isinstance(each, Allocation):
                self._check_placement(each)
            elif isinstance(each, Volume) and each.unused:
                self._check_new_volume(each)

    def idle(self, commit: Commit) -> None:
        for node_id, keeper in self.evidence.keepers.items():
            storage = keeper.storage
            kept = storage.written & storage.volumes.keys() - self._given_up
            for id in sorted(kept) if self._is_heard(node_id) else ():
                volume, name = self.state.volumes.get(id), storage.volumes[id].name
                if volume is None or volume.spec.name != name:
                    raise Violation(_RULE, f"{node_id} has the data of {name}, and nothing says so")

    def started(self, keeper: Keeper, run: Run) -> None:
        id = run.assignment.id
        if (allocation := self.state.allocations.get(id)) and allocation.live:
            self._written |= self._to_write.get(id, {})
        if id in keeper.storage.disks and id not in self._started:
            self._started.add(id)
            self._check_disk(keeper, self._placed[id])

    def data_deleted(self, keeper: Keeper, id: str) -> None:
        if id not in self._given_up and id not in self._lineage:
            owner = self._placed.get(id)
            what = f"the sticky disk of {named(owner)}" if owner else f"the volume {id[:4]}"
            text = f"{keeper.node.name} deletes {what} unasked"
            raise Violation(_RULE, text, owner.job if owner else "")

    def _follow_move(self, volume: Volume) -> None:
        if volume.state == "importing":
            self._lineage[volume.id] = volume.id
        if volume.first_id:
            self._lineage |= dict.fromkeys((volume.id, volume.first_id), volume.first_id)
        if moved := volume.successor:
            self._given_up.add(volume.id)
            for places in (self._written, *self._to_write.values()):
                for tie in [tie for tie, at in places.items() if at.volume_id == volume.id]:
                    places[tie] = Place(moved.node_id, moved.id)

    def _are_copies(self, one: str, other: str) -> bool:
        return one in self._lineage and self._lineage[one] == self._lineage.get(other)

    def _ties(self, new: Allocation) -> dict[Tie, Place]:
        job, group = self.state.versions[new.job_index].spec, self.state.group_of(new)
        if job.on_every_node:
            return {}
        places = {
            request.source: self._place_of(new.node_id, lease)
            for lease in new.volumes
            if (request := group.volumes.get(lease.request)) and request.is_sticky
        }
        if STACK_META in job.meta:
            self._stack_jobs.add(new.job)
            holder = next((each.volume_id for each in new.volumes if each.is_of_project), "")
            places |= dict.fromkeys(facts.bound_paths(group), Place(new.node_id, holder))
        return {Tie(new.job, new.group, new.slot, source): at for source, at in places.items()}

    def _place_of(self, node_id: str, lease: VolumeLease) -> Place:
        """A node's configured volume is the same folder under whatever id it is registered."""
        volume = self.state.volumes.get(lease.volume_id)
        is_configured = volume is not None and volume.origin == "configured"
        return Place(node_id, lease.path if is_configured else lease.volume_id)

    def _hear(self, command: Command, claims: dict[str, Claim], placed_now: set[str]) -> None:
        ties = {*self._written, *(tie for each in self._to_write.values() for tie in each)}
        released: set[Tie] = set()
        match command:
            case DeleteClaim() if claim := claims.get(command.id):
                released = {Tie(claim.job, claim.group, claim.slot, claim.source)}
            case DeleteVolume():
                self._given_up.add(command.id)
            case StopJob(purge=True):
                own = {id for id, each in self._placed.items() if each.job == command.job}
                self._given_up |= own - placed_now
                # A stack gives its external volumes back, though it keeps its other claims.
                kept = command.keep_claims and command.job not in self._stack_jobs
                own_volumes = (t for t in ties if t.job == command.job and "/" not in t.source)
                released = set() if kept else set(own_volumes)
        for tie in released:
            self._written.pop(tie, None)
            for id in self._to_write.keys() - placed_now:
                self._to_write[id].pop(tie, None)

    def _check_placement(self, new: Allocation) -> None:
        for tie, place in self._to_write[new.id].items():
            last = self._written.get(tie)
            if last == place or (last and self._are_copies(last.volume_id, place.volume_id)):
                self.evidence.trace.mark(f"slot returned to its {'volume' if place[1] else 'bind'}")
            elif last and last.volume_id not in self._given_up and self._could_know(last.node_id):
                text = f"{named(new)} is placed away from its {tie.source} on {last.node_id}"
                raise Violation(_RULE, text, new.job)
            elif last:
                del self._written[tie]

    def _check_new_volume(self, new: Volume) -> None:
        """A per-node volume may have namesakes on other nodes. Only a slot's own has brackets."""
        for node_id, keeper in self.evidence.keepers.items():
            if (node_id == new.node_id or "[" in new.spec.name) and self._could_know(node_id):
                for id in keeper.storage.written - self._given_up:
                    if keeper.storage.volumes.get(id) == new.spec:
                        text = f"an empty {new.spec.name} is made, and {node_id} has its data"
                        raise Violation(_RULE, text)

    def _check_disk(self, keeper: Keeper, heir: Allocation) -> None:
        """Of the disks that a slot has on a node, it takes one, and may let the others go."""
        running = {each.assignment.id for each in keeper.running()}
        others = (self._placed[id] for id in keeper.storage.disks - {heir.id})
        left = {
            a.id for a in others if (a.job, a.group, a.slot) == (heir.job, heir.group, heir.slot)
        }
        if heir.id in keeper.storage.heirs:
            self.evidence.trace.mark("sticky disk taken over")
        elif heir.id not in self._given_up and left - running - self._given_up:
            text = f"{named(heir)} starts with an empty sticky disk beside its own"
            raise Violation(_RULE, text, heir.job)
        self._given_up |= left

    def _is_heard(self, node_id: str) -> bool:
        """Since the last restore."""
        return self.evidence.keepers[node_id].storage.records.epoch == self.state.cluster.epoch

    def _could_know(self, node_id: str) -> bool:
        node = self.state.nodes.get(node_id)
        if not (self._is_heard(node_id) or (node and node.status == "ready")):
            self.evidence.trace.mark("data was out of reach after a restore")
            return False
        return True
