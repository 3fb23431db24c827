"""Volumes that can only move together, the replicas that go with them, and where they fit."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from operator import attrgetter

import numpy as np

from roost.core.disruption import Disruption
from roost.core.place.binds import Binds
from roost.core.place.candidates import Candidates
from roost.core.place.explain import explain
from roost.core.place.usage import PORTS
from roost.core.volumes import rival_on
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.job import Group
from roost.model.node import Node
from roost.model.problem import quoted
from roost.model.registration import JobVersion, slot_name
from roost.model.volume import Claim, Volume, VolumeLease
from roost.state.draft import Draft

Seat = tuple[str, str, int]

_seat = attrgetter("job", "group", "slot")
_NODES_TRIED = 20


def goes_along(draft: Draft, user: Allocation, lease: VolumeLease) -> bool:
    """Whether the replica would miss this very volume on another node."""
    if draft.versions[user.job_index].spec.on_every_node:
        return False
    if lease.is_of_project:
        return bool(draft.claims_on_volume[lease.volume_id])
    request, volume = draft.group_of(user).volumes[lease.request], draft.volumes[lease.volume_id]
    if request.provision == "per-node":
        return False
    return request.is_sticky or (lease.access != "read" and volume.origin == "created")


def is_per_node(draft: Draft, claim: Claim) -> bool:
    version = draft.current_version(claim.job)
    group = version.spec.group(claim.group) if version else None
    request = group.volumes.get(claim.request) if group else None
    return request is not None and request.provision == "per-node"


class Unit:
    """A volume, the other volumes of the replicas that are tied to it, and so on."""

    def __init__(self, work: Workspace, volume: Volume, jobs: Iterable[str] = ()) -> None:
        """`jobs` may have replicas that a move has stopped."""
        self._work, self.node_id = work, volume.node_id
        self.volumes: dict[str, Volume] = {}
        self.users: dict[str, Allocation] = {}
        self._seats: set[Seat] = set()
        unseen = [volume]
        while unseen:
            if (each := unseen.pop()).id not in self.volumes and each.node_id == self.node_id:
                self.volumes[each.id] = each
                unseen += self._tied_to(each)
        stopped = (a for job in jobs for a in work.relevant[job] if a.current and a.drained)
        self._seats |= {
            _seat(a) for a in stopped if any(e.volume_id in self.volumes for e in a.volumes)
        }

    @property
    def jobs(self) -> tuple[str, ...]:
        return tuple(sorted({job for job, _, _ in self._seats}))

    def objection(self) -> str:
        """Why it can go nowhere."""
        return next(self._objections(), "")

    def misfit(self, target: Node, own_copies: Iterable[str] = ()) -> str:
        """Why it cannot go to that node."""
        source = self._work.nodes.get(self.node_id)
        if target.id == self.node_id:
            return f"it is on {target.name} already"
        if not target.takes_work:
            return f"node {target.name} is {target.unavailability}"
        if inability := _inability(target):
            return inability
        if source and (source.fingerprint.copies_as, target.fingerprint.copies_as) == (
            "root",
            "user",
        ):
            return f"node {target.name} does not run as root, so files would lose their owners"
        rival = rival_on(self._work, target.id, self._names, set(own_copies))
        return rival or next(self.lack_of_room(target), "")

    def choose_node(self, but: Iterable[str]) -> Node | str:
        """Where its first replica would best be placed, or why there is no such node."""
        work, matrix = self._work, self._work.matrix.refresh()
        if self._groups:
            version, group, _ = self._groups[0]
            scores = Candidates(work, version, group.name).scores
        else:
            scores = np.array([-len(work.volumes_on_node[n.id]) for n in matrix.nodes], np.float64)
        is_open = matrix.takes_work & ~matrix.rows_mask([self.node_id, *but])
        rows = (row for row in np.argsort(-scores, kind="stable").tolist() if is_open[row])
        misfits = []
        for row, _ in zip(rows, range(_NODES_TRIED), strict=False):
            node = work.nodes[matrix.nodes[row].id]
            if not (misfit := self.misfit(node)):
                return node
            misfits.append(misfit)
        return f"no other node can take it{''.join(f': {each}' for each in misfits[:1])}"

    def hold_up(self) -> str:
        """Why its users may not be stopped just now. They then all stop at once."""
        work = self._work
        for user in (each for each in self.users.values() if each.live):
            version, group = work.versions[user.job_index], work.group_of(user)
            name = slot_name(*_seat(user))
            if version.spec.type != "service":
                return f"{name} is batch work, and may finish"
            if any(each.active for each in work.deployments_of_job[user.job]):
                return f"job {quoted(version.spec.id)} is being deployed"
            current = work.current_version(user.job)
            migrate = ((current and current.spec.group(user.group)) or group).migrate
            own = (a for a in work.relevant[user.job] if a.current and a.group == user.group)
            out = Disruption(each for each in own if not each.finished)
            # Guards against: a move stops a replica out of its turn
            if migrate and not out.allows(user, migrate.max_parallel):
                limit = f"max_parallel is {migrate.max_parallel}"
                return f"{name} waits its turn: {limit}, with {len(out)} out of service"
        return ""

    def _tied_to(self, volume: Volume) -> Iterator[Volume]:
        work = self._work
        users = sorted(work.users_of_volume[volume.id], key=attrgetter("id"))
        self.users |= {each.id: each for each in users}
        for user in users:
            along = (each for each in user.volumes if goes_along(work, user, each))
            yield from (work.volumes[each.volume_id] for each in along)
        seats = {*map(_seat, work.claims_on_volume[volume.id]), *map(_seat, users)}
        for seat in sorted(seats - self._seats):
            claims = sorted(work.claims_of_slot[seat], key=attrgetter("id"))
            yield from (work.volumes[each.volume_id] for each in claims if each.volume_id)
        self._seats |= seats

    @cached_property
    def _names(self) -> set[str]:
        return {each.spec.name for each in self.volumes.values()}

    def _objections(self) -> Iterator[str]:
        work = self._work
        if (node := work.nodes.get(self.node_id)) is None:
            yield "its node was removed"
        elif inability := _inability(node):
            yield inability
        for each in self.volumes.values():
            name = quoted(each.spec.name)
            if each.origin != "created":
                yield f"the folder of the volume {name} is the operator's own, and not Roost's"
            if not each.has_data:
                yield f"the volume {name} is {each.state}"
            if work.is_being_replaced(each.id):
                yield f"the volume {name} is being restored"
            if each.unused:
                yield f"no task has started on the volume {name} yet"
        for user in self.users.values():
            if work.versions[user.job_index].spec.on_every_node:
                yield f"{slot_name(*_seat(user))} uses it, and runs on every node"
        for seat in sorted(self._seats):
            for claim in sorted(work.claims_of_slot[seat], key=attrgetter("source")):
                is_here = claim.bind_node_id == self.node_id
                if is_here and not (claim.volume_id or claim.on_shared_storage):
                    path = quoted(claim.source)
                    yield f"{slot_name(*seat)} also has data in the bind {path}, which cannot move"

    @cached_property
    def _groups(self) -> list[tuple[JobVersion, Group, list[int]]]:
        """With the slots that are meant to run."""
        slots: dict[tuple[str, str], list[int]] = {}
        for job, name, slot in sorted(self._seats):
            slots.setdefault((job, name), []).append(slot)
        found = []
        for (job, name), own in slots.items():
            version = self._work.current_version(job)
            group = version.spec.group(name) if version and not version.spec.stop else None
            if version and group and (wanted := [each for each in own if each < group.count]):
                found.append((version, group, wanted))
        return found

    def lack_of_room(self, target: Node) -> Iterator[str]:
        work, taken = self._work, np.zeros(PORTS + 2, np.int64)
        there = (v for v in work.volumes_on_node[target.id] if v.has_data)
        names = self._names | {each.spec.name for each in there}
        for version, group, slots in self._groups:
            candidates = Candidates(work, version, group.name)
            row, binds = candidates.matrix.row_of[target.id], Binds(work, version, group)
            own = (a for a in self.users.values() if (a.job, a.group) == (version.job, group.name))
            candidates.count_out(list(own), at_once=True)
            candidates.lend({row: taken}, -1)
            for slot in slots:
                cannot = f"{slot_name(version.job, group.name, slot)} cannot run on {target.name}"
                claimed = {c.source for c in work.claims_of_slot[version.job, group.name, slot]}
                for request in group.volumes.values():
                    name = request.volume_name(slot)
                    if not (request.provision or request.source in claimed or name in names):
                        yield f"{cannot}, which has no volume named {quoted(name)}"
                if not binds.nodes(slot, self.volumes)[row]:
                    yield f"{cannot}, since its binds are elsewhere"
                is_apart = all(rule.admits(row) for rule in candidates.distinct)
                if candidates.scores[row] == -np.inf or not is_apart:
                    short, only = candidates.free < candidates.need, [target.id]
                    lack = explain(candidates, short, candidates.matrix.rows_mask(only), None)
                    causes = lack.sentences.removeprefix("No node can take it.")
                    yield f"{cannot}.{causes}".rstrip(".")
                candidates.take(row)
                taken[: PORTS + 1] += candidates.need[: PORTS + 1]


def _inability(node: Node) -> str:
    if not node.fingerprint.copies_as:
        return f"node {node.name} has a Roost that is too old to move volumes"
    return "" if node.fingerprint.has_rsync else f"node {node.name} lacks rsync; install it there"
