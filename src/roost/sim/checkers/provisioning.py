"""Invariant 3: no slot gets a new volume in place of its own, and no data goes unasked."""

from roost.model.allocation import Allocation
from roost.model.commands import DeleteVolume
from roost.model.volume import Volume
from roost.sim.checkers.checker import Checker, Evidence
from roost.sim.keeper import Keeper, Run
from roost.sim.server import Commit
from roost.sim.trace import Violation, named

_RULE = "invariant 3"


class Provisioning(Checker):
    def __init__(self, evidence: Evidence) -> None:
        super().__init__(evidence)
        self._seen: set[str] = set()
        self._ahead_of_records: set[str] = set()

    def restored(self) -> None:
        # A backup cannot know which of its volumes have been made and used since.
        self._ahead_of_records |= {each.id for each in self.state.volumes if not each.path}

    def allocation(self, old: Allocation | None, new: Allocation) -> None:
        for lease in new.volumes if old is None else ():
            volume = self.state.volumes[lease.volume_id]
            if volume.unused and volume.id not in self._seen:
                self._seen.add(volume.id)
                request = self.state.group_of(new).volumes.get(lease.request)
                self._check_new(volume, new, request.provision if request else "per-node")

    def committed(self, commit: Commit) -> None:
        asked = {each.id for each in commit.commands if isinstance(each, DeleteVolume)}
        for table, _, old, new in commit.writes:
            if table.name != "volumes" or old is None or old.origin != "created" or old.is_gone:
                continue
            if old.is_spare or old.state == "importing":  # `Copies` judges those.
                continue
            if new is not None and (old.state, new.state) == ("discarding", "ready"):
                self.evidence.trace.mark("volume kept, since it had been used unseen")
            elif (new is None or new.is_gone) and old.id not in asked:
                self.evidence.trace.mark("unused volume given up")
                written = self.evidence.keepers[old.node_id].storage.written
                if old.id in written and old.id not in self._ahead_of_records:
                    raise Violation(_RULE, f"the volume {old.spec.name} was given up with its data")

    def started(self, keeper: Keeper, run: Run) -> None:
        if not all(lease.path for lease in run.assignment.volumes):
            raise Violation(_RULE, f"{run.name[:4]} started before its volume was made")

    def _check_new(self, volume: Volume, user: Allocation, provision: str) -> None:
        self.evidence.trace.mark(f"volume provisioned {provision}")
        for each in self.state.volumes:
            namesake = each.id != volume.id and each.spec.name == volume.spec.name
            in_reach = provision != "per-node" or each.node_id == volume.node_id
            if namesake and in_reach and not (each.is_gone or each.is_spare):
                text = f"{named(user)} got a new {volume.spec.name}, and {each.node_id} has one"
                raise Violation(_RULE, text, user.job)
