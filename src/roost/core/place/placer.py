"""Places one group's allocations, one after another.

Every node is scored once. After that a placement is an argmax and a new score for the one node
that it changed. A placer is good until anything but its own placements changes an allocation.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import NamedTuple

import numpy as np

from roost.core.network.joining import Joining
from roost.core.place import score
from roost.core.place.candidates import Candidates
from roost.core.place.explain import explain
from roost.core.place.matrix import Mask, Scores
from roost.core.place.preemption import Preemptor, may_preempt
from roost.core.place.usage import Counts
from roost.core.place.volumes import volumes_of
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.node import Fingerprint
from roost.model.registration import JobVersion
from roost.model.resources import PortLease, Resources
from roost.model.shortfall import Lack, Shortfall
from roost.model.volume import VolumeLease

_SLOTS_EXPLAINED = 5


class Ask(NamedTuple):
    slot: int
    leaving: Sequence[Allocation] = ()  # The slot's holders, whose room this one may take over.
    node_id: str = ""  # The only node that will do.
    avoid: str = ""
    prefer: str = ""
    evicts: bool = True  # If the job may at all.
    overlaps: bool = False  # Those leaving count against no rule, but keep what they hold for now.
    relieves: Sequence[Allocation] = ()  # It runs on beside this one, and gives way to it later.

    @classmethod
    def to_move(cls, replica: Allocation, node_id: str = "") -> "Ask":
        return cls(replica.slot, (replica,), node_id, evicts=False, overlaps=True)

    @property
    def inherited_from(self) -> Sequence[Allocation]:
        return () if self.overlaps else self.leaving


class Spot(NamedTuple):
    node: Fingerprint
    resources: Resources
    ports: tuple[PortLease, ...]
    volumes: tuple[VolumeLease, ...]
    victims: Sequence[Allocation]
    score: float


class Filling(NamedTuple):
    """Each list has an item for every allocation."""

    nodes: list[Fingerprint]
    ports: list[tuple[PortLease, ...]]
    scores: list[float]


class _Choice(NamedTuple):
    row: int
    score: float
    victims: Sequence[Allocation] = ()


class Placer:
    def __init__(self, work: Workspace, version: JobVersion, group_name: str) -> None:
        self._work = work
        self.candidates = candidates = Candidates(work, version, group_name)
        self.group = group = candidates.group
        self._volumes = volumes_of(work, version, group)
        joins = group.has_namespace and bool(group.overlays or group.ingress_ports)
        self.joining = Joining(work, version, group) if joins else None
        self._preemptor = None
        # A job has one priority, whichever version is placed, or two could evict each other.
        current = work.current_version(version.job) or version
        if may_preempt(work, version.spec.type, current.spec.priority):
            self._preemptor = Preemptor(work, current, candidates.room_of)
        self._eviction_costs: Scores | None = None
        self._full = False  # No node has room, unless a slot brings its own.
        self._short: dict[int, Mask] = {}  # What nodes lacked even with a slot's own room.

    def admits(self, node_id: str) -> bool:
        """Whether the node takes work and the group's rules allow it, whatever its load."""
        admitted = self.candidates.eligible[self.candidates.matrix.row_of[node_id]]
        return bool(admitted) and (self._volumes is None or self._volumes.exist_on(node_id))

    def open_nodes(self) -> list[str]:
        nodes = self.candidates.matrix.nodes
        found = [nodes[row].id for row in np.flatnonzero(self.candidates.eligible).tolist()]
        return [each for each in found if self.admits(each)] if self._volumes else found

    def fits(self, ask: Ask) -> bool:
        if not (ask.leaving or ask.relieves):
            return self._choose(ask) is not None
        with self._lent(ask):
            return self._choose(ask) is not None

    def merits(self, ask: Ask) -> Scores:
        """Each node's score, or -inf where the allocation does not fit without an eviction."""
        scores = self.candidates.scores
        if self.joining and not self.joining.is_possible(ask.inherited_from):
            return np.full(len(scores), -np.inf)
        with self._lent(ask):
            with_volumes = self._volumes.nodes(ask.slot, ask.leaving) if self._volumes else None
            leanings = self._leanings(ask, with_volumes)
            return scores.copy() if leanings is None else scores + leanings

    def misfit(self, ask: Ask) -> str:
        """Why the only node that would do did not, to follow "since"."""
        name = self._work.nodes[ask.node_id].name
        with self._lent(ask):
            causes = self.explain([ask]).sentences.removeprefix("No node can take it.")
        return f"it does not fit on node {name}.{causes}".rstrip(".")

    def place(self, ask: Ask, only_explain: bool = False) -> Spot | None:
        particular = self._volumes is not None and self._volumes.is_particular(ask.slot)
        plain = not (ask.leaving or ask.node_id or particular)
        if plain and self._full:
            return None
        credits: dict[int, Counts] = {}
        if ask.leaving or ask.relieves:
            with self._lent(ask) as credits:
                choice = None if only_explain else self._choose(ask)
                if choice is None:
                    self._short |= {row: self.candidates.lacking(row) > 0 for row in credits}
        else:
            choice = None if only_explain else self._choose(ask)
        if choice is None:
            self._full |= plain
            return None
        return self._take(ask, choice, credits)

    @property
    def keeps_data(self) -> bool:
        return self._volumes is not None

    def fill(self, node_ids: Sequence[str]) -> Filling:
        """`place` for empty slots that need no volume or address, until one finds no free room.

        Either all are given the only node that will do, or all are given "".
        """
        candidates, demand = self.candidates, self.candidates.demand
        if not (any(node_ids) or candidates.counted_rules):
            rows, scores = candidates.take_best(len(node_ids))
        else:
            rows, scores = [], []
            for node_id in node_ids:
                choice = self._choose(Ask(0, (), node_id, evicts=False))
                if choice is None:
                    break
                candidates.take(choice.row)
                rows.append(choice.row)
                scores.append(choice.score)
        nodes = list(map(candidates.matrix.nodes.__getitem__, rows))
        return Filling(nodes, demand.lease_ports(self._work, nodes), scores)

    def explain(self, unplaced: Sequence[Ask] = ()) -> Shortfall:
        candidates, matrix = self.candidates, self.candidates.matrix
        short = candidates.free < candidates.need
        for row, lacking in self._short.items():
            short[row] = lacking
        considered = None
        if pinned := [each.node_id for each in unplaced if each.node_id]:
            considered = matrix.rows_mask(pinned)
        lacks: set[Lack] = set()
        notes: list[str] = []
        has_volumes = None
        if self._volumes:
            # Every slot may have a volume of its own, so any release may help one of them.
            lacks |= {"volume", "capacity", "port"}
            asks = unplaced[:_SLOTS_EXPLAINED] or [Ask(0)]
            has_volumes = self._volumes.nodes(asks[0].slot, asks[0].leaving)
            notes += (each for ask in asks for each in self._volumes.explain(ask.slot, ask.leaving))
        if any(each.leaving for each in unplaced):
            # A `distinct` rule is reported first, but does not bar a slot from its own node.
            lacks |= {"capacity", "port"}
        if self._preemptor:
            lacks.add("victims")
            notes += [self._preemptor.note()] if self._preemptor.protected else []
        obstacles = self.joining.obstacles(()) if self.joining else []
        if obstacles:
            lacks |= {"address", "port"}
            notes += (each.sentence for each in obstacles)
        shortfall = explain(candidates, short, considered, has_volumes)
        networks = (each.network for each in obstacles if each.network)
        return shortfall.extended(len(unplaced), lacks, notes, networks)

    @contextmanager
    def _lent(self, ask: Ask) -> Iterator[dict[int, Counts]]:
        """Look at the nodes as they will be once the slot's holders have ended."""
        candidates = self.candidates
        credits: dict[int, Counts] = {}
        for each in ask.leaving:
            row = candidates.matrix.row_of.get(each.node_id)
            promised = any(w.node_id == each.node_id for w in self._work.waiting_on[each.id])
            if row is not None and not promised:
                credits[row] = np.add(credits.get(row, 0), candidates.room_of(each))

        def shift(sign: int) -> None:
            candidates.lend(credits, sign)
            candidates.count_out(ask.leaving, at_once=True, sign=sign)
            candidates.count_out(ask.relieves, at_once=False, sign=sign)

        shift(1)
        if self._eviction_costs is not None:
            self._eviction_costs[list(credits)] = 0
        try:
            yield credits
        finally:
            shift(-1)

    def _choose(self, ask: Ask) -> _Choice | None:
        candidates = self.candidates
        if self.joining and not self.joining.is_possible(ask.inherited_from):
            return None
        if ask.node_id:
            return self._choose_given(ask)
        with_volumes = self._volumes.nodes(ask.slot, ask.leaving) if self._volumes else None
        if not candidates.matrix.nodes or (with_volumes is not None and not with_volumes.any()):
            return None
        leanings = self._leanings(ask, with_volumes)
        scores = candidates.scores if leanings is None else candidates.scores + leanings
        row = int(scores.argmax())
        if (best := scores.item(row)) > -np.inf:
            return _Choice(row, best)
        if self._preemptor is None or not ask.evicts:
            return None
        merits = np.where(candidates.eligible, candidates.bias + candidates.evenness(), -np.inf)
        return self._evict_best(self._preemptor, merits if leanings is None else merits + leanings)

    def _choose_given(self, ask: Ask) -> _Choice | None:
        candidates = self.candidates
        row = candidates.matrix.row_of[ask.node_id]
        if not candidates.eligible[row]:
            return None
        if candidates.distinct and not all(rule.admits(row) for rule in candidates.distinct):
            return None
        if self._volumes and not self._volumes.suffice(ask.slot, ask.leaving, ask.node_id):
            return None
        if (best := candidates.scores.item(row)) > -np.inf:
            return _Choice(row, best)
        if self._preemptor is None or not ask.evicts:
            return None
        victims = self._preemptor.victims(ask.node_id, candidates.lacking(row))
        return _Choice(row, 0, victims) if victims else None

    def _leanings(self, ask: Ask, with_volumes: Mask | None) -> Scores | None:
        """What is added to each node's score for this one allocation, if anything."""
        candidates, matrix = self.candidates, self.candidates.matrix
        former = (*ask.leaving, *ask.relieves)
        shared = [r for r in candidates.rows(former) if candidates.staying[r]] if former else []
        if not (candidates.counted_rules or ask.avoid or ask.prefer or self._volumes or shared):
            return None
        leanings = np.zeros(len(matrix.nodes))
        # Among nodes with as many siblings, a slot keeps its own. Slots are dealt out in turn and
        # a lower count stops the last ones, so that leaves the rest even too.
        for own in shared:
            leanings[own] = candidates.evenness(1, own) - candidates.evenness(0, own)
        for rule in candidates.counted_rules:
            leanings += rule.terms().take(rule.codes)
        for node_id, amount in (ask.avoid, -score.OVERRIDING), (ask.prefer, score.OVERRIDING):
            if (row := matrix.row_of.get(node_id)) is not None:
                leanings[row] += amount
        if self._volumes and with_volumes is not None:
            leanings += self._volumes.leanings(ask.slot, with_volumes)
        return leanings

    def _evict_best(self, preemptor: Preemptor, merits: Scores) -> _Choice | None:
        """Each node's cost is a floor, so only the node that looks best need be read."""
        candidates = self.candidates
        if self._eviction_costs is None:
            self._eviction_costs = preemptor.least_costs()
        totals = merits - self._eviction_costs
        while totals[row := int(totals.argmax())] > -np.inf:
            victims = preemptor.victims(candidates.matrix.nodes[row].id, candidates.lacking(row))
            cost = preemptor.cost(victims) if victims else np.inf
            if victims and cost <= self._eviction_costs[row]:
                return _Choice(row, merits.item(row), victims)
            self._eviction_costs[row], totals[row] = cost, merits[row] - cost
        return None

    def _take(self, ask: Ask, choice: _Choice, credits: dict[int, Counts]) -> Spot:
        candidates, work, row = self.candidates, self._work, choice.row
        amounts = None
        if credits or choice.victims:
            # It adds only its excess, since their room is free for no other until they have ended.
            lent = reduce(np.add, map(candidates.room_of, choice.victims), credits.get(row, 0))
            amounts = np.maximum(candidates.need - lent, 0)
        if ask.leaving or ask.relieves:
            candidates.count_out(ask.leaving, at_once=not ask.overlaps)
            candidates.count_out(ask.relieves, at_once=False)
        if ask.inherited_from:
            self._full = False
        if self._preemptor and choice.victims:
            self._preemptor.evicted(choice.victims)
        candidates.take(row, amounts)
        node, demand = candidates.matrix.nodes[row], candidates.demand
        ports = demand.lease_ports(work, [node])[0]
        volumes = self._volumes.take(ask.slot, ask.leaving, node.id) if self._volumes else ()
        return Spot(node, demand.resources, ports, volumes, choice.victims, choice.score)
