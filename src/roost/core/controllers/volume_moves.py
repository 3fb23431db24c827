"""Carrying out moves of volumes, beginning those of a drain, and deleting the old copies."""

from collections.abc import Iterable

from roost.core import volumes
from roost.core.controllers.base import Changes, SimpleController
from roost.core.volume_moves import drains, steps
from roost.core.volume_moves.unit import Unit
from roost.model.record import SECOND
from roost.model.volume_move import MoveOptions, VolumeMove

AT_ONCE_PER_DRAIN = 2
_FRESH_NS = 5 * SECOND  # After a longer wait for its turn, a move first catches up.


class VolumeMoves(SimpleController):
    name = "volume moves"

    def keys(self) -> Iterable[str]:
        return [each.id for each in self.work.volume_moves]

    def woken_by(self, changes: Changes) -> Iterable[str]:
        work = self.work
        own = [each.id for each in changes.rows(work.volume_moves)]
        own += (each.id for each in work.active_moves[True])  # Few, and moved on by much.
        return self.keys() if changes.collects_garbage(work) else own

    def settle(self, key: str) -> int | None:
        work = self.work
        move = work.volume_moves.get(key)
        if move is None:
            return None
        if not move.active:
            return self._expire(move)
        if reason := steps.broken(work, move):
            steps.end(work, move, "failed", reason)
        elif move.of_drain and not self._is_still_draining(move):
            steps.end(work, move, "cancelled", "its drain was ended")
        elif move.retry_ns > work.now_ns:
            return move.retry_ns
        elif silent := self._silent_node(move):
            steps.stumble(work, move, f"node {silent} is silent")
        elif move.retry_ns:
            work.update(work.volume_moves, move, retry_ns=0)
        elif move.stage == "waiting":
            self._take_turn(move)
        elif move.stage == "stopping" and not self._is_in_use(move):
            steps.enter(work, move, "finishing")
        return None

    def _expire(self, move: VolumeMove) -> int | None:
        """A drain counts its attempts by these records."""
        work, until_ns = self.work, move.modify_ns + steps.OLD_COPY_KEPT_NS
        is_collected = move.modify_ns <= work.cluster.collected_ns
        if until_ns > work.now_ns and (self._is_still_draining(move) or not is_collected):
            return until_ns
        work.delete(work.volume_moves, move)
        return None

    def _is_still_draining(self, move: VolumeMove) -> bool:
        node = self.work.nodes.get(move.from_node_id)
        return bool(node and node.is_evacuating)

    def _silent_node(self, move: VolumeMove) -> str:
        nodes = (self.work.nodes[each] for each in (move.from_node_id, move.to_node_id))
        return next((each.name for each in nodes if each.status != "ready"), "")

    def _is_in_use(self, move: VolumeMove) -> bool:
        return any(self.work.users_of_volume[each] for each in move.source_ids)

    def _take_turn(self, move: VolumeMove) -> None:
        work = self.work
        unit = steps.unit_of(work, move)
        if not move.options.force and (hold_up := unit.hold_up()):
            work.update(work.volume_moves, move, reason=hold_up)
        elif reason := steps.obstacle(work, move, unit):
            steps.end(work, move, "failed", reason)
        elif move.reason and move.pass_ended_ns + _FRESH_NS < work.now_ns:
            steps.enter(work, move, "copying", reason="")
        else:
            steps.pause(work, move, unit)


class VolumeDrains(SimpleController):
    name = "volume drains"

    def keys(self) -> Iterable[str]:
        return [each.id for each in self.work.evacuating[True]]

    def woken_by(self, changes: Changes) -> Iterable[str]:
        return self.keys()

    def settle(self, key: str) -> int | None:
        work = self.work
        node = work.nodes.get(key)
        if not (node and node.is_evacuating) or work.awaits_data:
            return None
        moving = drains.under_way(work, node)
        for volume in drains.due(work, node) if len(moving) < AT_ONCE_PER_DRAIN else ():
            unit = Unit(work, volume)
            if any(map(work.move_of, unit.volumes)):
                continue
            tried = drains.attempts(work, node, volume)
            target = unit.objection() or unit.choose_node(each.to_node_id for each in tried)
            if isinstance(target, str):
                steps.note_refusal(work, unit, tried[-1].reason if tried else target)
            else:
                steps.begin(work, work.new_id(), unit, target.id, MoveOptions(), of_drain=True)
            break
        return None


class OldCopies(SimpleController):
    name = "old copies"

    def keys(self) -> Iterable[str]:
        return [each.id for each in self.work.retired_volumes[True]]

    def woken_by(self, changes: Changes) -> Iterable[str]:
        work = self.work
        return self.keys() if changes[work.volumes] or changes[work.nodes] else ()

    def settle(self, key: str) -> int | None:
        """One stays while the node that has the data now is away, for that may not come back."""
        work = self.work
        old = work.volumes.get(key)
        if old is None or old.state != "retired" or not old.expires_ns:
            return None
        if old.expires_ns > work.now_ns:
            return old.expires_ns
        nodes = (work.nodes.get(each.node_id) for each in volumes.counting_copies(work, old))
        if all(each and each.status == "ready" for each in nodes):
            volumes.delete_created(work, old)
        return None
