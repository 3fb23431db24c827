"""The moves that a rebalance has asked of one group: which begin, end, wait, or are dropped.

A move starts a successor on the new node, and stops the replica only once that is healthy.
Moves begin by round and then by slot, the order in which they were rehearsed. A destination is
judged only when a move could begin, since a change to that node does not wake the job.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import takewhile
from operator import attrgetter

from roost.core import failures
from roost.core.disruption import Disruption
from roost.core.rebalance.movable import (
    destination_objection,
    group_objection,
    replica_objection,
)
from roost.core.reconcile.intent import Drop, Handover, Intent
from roost.core.reconcile.staged_replacement import StagedReplacements, is_prepared
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation, Move
from roost.model.job import Group
from roost.model.reasons import Reason
from roost.model.registration import JobVersion, slot_name_for

Waiting = tuple[Allocation, Move]

_name = attrgetter("job", "group", "slot")


class Moves:
    def __init__(
        self,
        work: Workspace,
        version: JobVersion,
        group: Group,
        intent: Intent,
        staged: StagedReplacements,
    ) -> None:
        self._staged = staged
        self._work, self._version, self._group, self._intent = work, version, group, intent
        self._limit = group.migrate.max_parallel if group.migrate else 0

    def decide(self, replicas: Sequence[Allocation], disruption: Disruption) -> list[Waiting]:
        """Returns those that begin now, which then count against the limit."""
        work, version = self._work, self._version
        waiting = [(each, each.move) for each in replicas if each.move]
        waiting.sort(key=lambda each: (each[1].round, each[0].slot))
        fixed = group_objection(work, version, self._group)
        waiting = self._drop(
            waiting, [replica_objection(work, version, each) or fixed for each, _ in waiting]
        )
        for replica, move in waiting:
            if move.begun:
                self._go_on(replica, move)
        # Until the old one has ended it holds an address, which the next move may need.
        for each in work.holders_in_group[version.job, self._group.name]:
            if each.move and each.move.begun and not each.move.dropped:
                disruption.add(each)
        waiting = [each for each in waiting if not each[1].begun]
        if not waiting:
            return []
        if awaited := self._awaited(waiting[0][1]):
            name = slot_name_for(version.job, awaited.job, awaited.group, awaited.slot)
            self._wait(waiting, f"{name} must leave {awaited.node_name} first")
            return []
        now: list[Waiting] = []
        # Guards against: a rebalance forgets the slots that are out of service
        if len(disruption) < self._limit:
            avoided = failures.avoided(work, version, self._group.name)
            objections = [
                destination_objection(work, move.node_id, move.node_name, avoided)
                for _, move in waiting
            ]
            waiting = self._drop(waiting, objections)
            ahead = waiting[: self._limit - len(disruption)]
            now = list(takewhile(lambda each: not self._awaited(each[1]), ahead))
            for replica, _ in now:
                disruption.add(replica)
        turn = f"max_parallel is {self._limit}, with {len(disruption)} moving or out of service"
        self._wait(waiting[len(now) :], turn)
        return now

    def _go_on(self, replica: Allocation, move: Move) -> None:
        successor = self._staged.of(replica)
        if successor is None:
            gone = destination_objection(self._work, move.node_id, move.node_name, {})
            reason = gone or f"its successor on {move.node_name} was stopped"
            self._intent.drops.append(Drop(replica, reason))
        elif successor.ended or successor.health.verdict is False:
            reason = f"its successor did not become healthy on {move.node_name}"
            self._intent.drops.append(Drop(replica, reason + successor.failure_summary))
        else:
            self._staged.keep(successor)
            if is_prepared(successor, may_finish=False):
                reason = f"a rebalance moved it to {move.node_name}"
                self._intent.handovers.append(Handover(replica, successor, reason))

    def _awaited(self, move: Move) -> Allocation | None:
        """One of an earlier round that holds room on the node, or a place in the job's rules."""
        if not move.round:
            return None
        others = (*self._work.holders_on_node[move.node_id], *self._first_of_each_round)
        earlier = (each for each in others if each.move and each.move.precedes(move))
        return min(earlier, key=_name, default=None)

    @cached_property
    def _first_of_each_round(self) -> list[Allocation]:
        """Of all the job's allocations that are yet to leave."""
        waiting = (each for each in self._work.relevant[self._version.job] if each.is_leaving)
        last_first = sorted(waiting, key=_name, reverse=True)
        return list({(a.move.asked_index, a.move.round): a for a in last_first if a.move}.values())

    def _drop(self, waiting: list[Waiting], objections: list[str]) -> list[Waiting]:
        judged = list(zip(waiting, objections, strict=True))
        self._intent.drops += [Drop(replica, text) for (replica, _), text in judged if text]
        return [each for each, text in judged if not text]

    def _wait(self, waiting: Sequence[Waiting], cause: str) -> None:
        for replica, move in waiting:
            text = f"A rebalance moves it to {move.node_name}. It is waiting its turn: {cause}."
            self._intent.waits.append(Reason(text, self._group.name, (replica.slot,)))
