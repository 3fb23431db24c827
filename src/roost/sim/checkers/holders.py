"""Invariant 1: a port, a volume or a slot has one holder, and no node is given more than it has.

This is checked twice: in the records, and in what really runs on each machine.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from roost.model.allocation import Allocation
from roost.model.job import Group
from roost.model.resources import PortLease, Resources
from roost.model.volume import VolumeLease
from roost.sim.checkers import facts
from roost.sim.checkers.checker import Checker, Evidence
from roost.sim.keeper import Keeper, Run
from roost.sim.server import Commit
from roost.sim.trace import Violation, named

_RULE = "invariant 1"


class _Holding(NamedTuple):
    id: str
    group: Group
    ports: tuple[PortLease, ...]
    volumes: tuple[VolumeLease, ...]


class Holders(Checker):
    def __init__(self, evidence: Evidence) -> None:
        super().__init__(evidence)
        self._nodes: dict[str, None] = {}
        self._jobs: dict[str, None] = {}
        self._ahead_of_records: set[str] = set()

    def restored(self) -> None:
        # A backup cannot know which of its waiting allocations have started since.
        self._ahead_of_records = {each.id for each in self.state.allocations if each.after}

    def allocation(self, old: Allocation | None, new: Allocation) -> None:
        self._jobs[new.job] = None
        if old is None or old.after != new.after:
            self._nodes[new.node_id] = None
        if old is None:
            return
        if old.ended and not new.ended:
            raise Violation(_RULE, f"{named(new)} had ended, and holds its room again", new.job)
        if new.observed.status == "lost" and not old.ended:
            self._check_loss(old, new)
        elif new.ended and not old.ended and self._really_runs(new):
            raise Violation(_RULE, f"the room of {named(new)} was freed while it runs", new.job)

    def committed(self, commit: Commit) -> None:
        for table, _, old, new in commit.writes:
            if new is None and table.name == "allocations" and not old.ended:
                raise Violation(_RULE, f"{named(old)} was deleted before it had ended", old.job)
        for node_id in self._nodes:
            if node := self.state.nodes.get(node_id):
                present = facts.holders(self.state, node_id)
                leaving = {id for each in present for id in each.after}
                now = [each for each in present if not each.after]
                self._check_records(f"{node.name} is given", node.fingerprint.capacity, now)
                if leaving:
                    later = [each for each in present if each.id not in leaving]
                    self._check_records(
                        f"{node.name} is promised", node.fingerprint.capacity, later
                    )
        self._nodes = {}

    def idle(self, commit: Commit) -> None:
        for job in self._jobs:
            seated: dict[tuple[str, facts.Seat, bool], Allocation] = {}
            for each in self.state.allocations_of_job[job]:
                if each.live and each.observed.status != "unknown" and not each.staged_for:
                    seat = facts.seat_of(self.state.versions[each.job_index].spec, each)
                    rival = seated.setdefault((each.group, seat, each.canary), each)
                    if rival is not each:
                        raise Violation(_RULE, f"{named(rival)} and {named(each)} both live", job)
        self._jobs = {}

    def started(self, keeper: Keeper, run: Run) -> None:
        running = {each.assignment.id: each for each in keeper.running()}
        holdings = [
            _Holding(id, each.group, each.assignment.ports, each.assignment.volumes)
            for id, each in running.items()
        ]
        _check(f"{keeper.node.name} really runs", keeper.node.capacity, holdings)

    def _really_runs(self, allocation: Allocation) -> bool:
        runs = self.evidence.keepers[allocation.node_id].running()
        known = allocation.id not in self._ahead_of_records
        return known and any(each.assignment.id == allocation.id for each in runs)

    def _check_loss(self, old: Allocation, new: Allocation) -> None:
        node = self.state.nodes.get(new.node_id)
        if node is None or old.observed.status == "unknown":
            return
        if node.status == "ready" and self._really_runs(new):
            raise Violation(_RULE, f"{named(new)} runs on a ready node, yet is lost", new.job)
        policy = self.state.group_of(new).disconnect
        patient = policy and (policy.replace is False or policy.lost_after_ns)
        if patient and node.status != "ready" and self._really_runs(new):
            raise Violation(_RULE, f"{named(new)} was lost without being waited for", new.job)

    def _check_records(self, where: str, capacity: Resources, present: list[Allocation]) -> None:
        group_of = self.state.group_of
        _check(where, capacity, [_Holding(a.id, group_of(a), a.ports, a.volumes) for a in present])


def _check(where: str, capacity: Resources, holdings: Sequence[_Holding]) -> None:
    if not facts.within(capacity, (facts.size_of(each.group) for each in holdings)):
        ids = ", ".join(each.id[:4] for each in holdings)
        raise Violation(_RULE, f"{where} more than it has room for: {ids}")
    for one, other in combinations(holdings, 2):
        if contested := _contested(one, other):
            pair = f"{one.id[:4]} and {other.id[:4]}"
            raise Violation(_RULE, f"{where} two holders of {contested}: {pair}")


def _contested(one: _Holding, other: _Holding) -> str:
    for port in one.ports:
        if any(port.value == each.value for each in other.ports):
            return f"port {port.value}"
    for lease in one.volumes:
        for each in other.volumes:
            accesses = (lease.access, each.access)
            one_writer = "sole-write" in accesses and "read" not in accesses
            if one_writer and lease.volume_id == each.volume_id:
                return f"the single-writer volume {lease.path}"
    return ""
