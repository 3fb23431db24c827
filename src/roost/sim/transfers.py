"""Copies between simulated machines, as the leader's `server.transfers` would make them.

A pass copies what the source held when it began, so it misses what a task writes meanwhile. It
takes time, may fail, and leaves a torn copy if it does. Its report may come late.
"""

from collections.abc import Callable, Mapping
from functools import partial
from random import Random

from msgspec.structs import replace

from roost.model.backup import NoteRestore, Restore
from roost.model.commands import Command, NoteDiskCopy, NotePass
from roost.model.record import MILLISECOND, SECOND
from roost.model.volume import Disk
from roost.model.volume_move import VolumeMove
from roost.sim.clock import Clock
from roost.sim.machine import Machine
from roost.sim.server import Server
from roost.sim.servers import Servers
from roost.sim.storage import TORN, path_of

_LOOK_NS = 500 * MILLISECOND


class Transfers:
    def __init__(
        self, servers: Servers, machines: Mapping[str, Machine], clock: Clock, random: Random
    ) -> None:
        self._servers, self._machines, self._clock, self._random = servers, machines, clock, random
        self._running: set[tuple[object, ...]] = set()
        self._writers: dict[str, object] = {}  # By volume: a node lets only the latest pass write.
        self._is_looking = False
        self.is_reliable = False

    def follow(self) -> None:
        """Call after each commit."""
        state = self._servers.newest.state
        indexes = state.active_moves, state.leaving_disks, state.active_restores
        if not self._is_looking and any(each[True] for each in indexes):
            self._is_looking = True
            self._clock.after(self._random.randrange(_LOOK_NS), self._look)

    def _look(self) -> None:
        self._is_looking = False
        if (leader := self._servers.leader) is None or not leader.process.awake:
            self.follow()
            return
        state = leader.state
        term = state.cluster.epoch, state.cluster.term
        for move in (each for each in state.active_moves[True] if each.wants_pass):
            nodes = move.from_node_id, move.to_node_id
            self._begin(leader, (*term, move.id, move.pass_id), nodes, partial(self._pass, move))
        for each in (each for each in state.active_restores[True] if each.stage == "filling"):
            nodes = each.node_id, each.node_id
            self._begin(leader, (*term, each.id), nodes, partial(self._restore, each))
        for disk in state.leaving_disks[True]:
            heir = state.allocations.get(disk.heir_id)
            nodes = disk.node_id, heir.node_id if heir else disk.node_id
            self._begin(
                leader, (*term, disk.heir_id), nodes, partial(self._migrate, disk, nodes[1])
            )

    def _begin(
        self,
        leader: Server,
        key: tuple[object, ...],
        node_ids: tuple[str, str],
        start: Callable[[], Callable[[bool], Command] | None],
    ) -> None:
        agents = [self._machines[each].agent for each in node_ids]
        if key in self._running:
            return
        if not all(each.in_touch for each in agents) or (finish := start()) is None:
            self.follow()
            return
        self._running.add(key)

        def end() -> None:
            is_lucky = self.is_reliable or self._random.random() < 0.9
            report = finish(is_lucky and all(each.in_touch for each in agents))
            if leader.leads and (leader.state.cluster.epoch, leader.state.cluster.term) == key[:2]:
                leader.execute(report, lambda _: self._forget(key))
            else:
                self._forget(key)

        self._clock.after(self._random.randrange(self._random.choice((1, 6)) * SECOND), end)

    def _forget(self, key: tuple[object, ...]) -> None:
        self._running.discard(key)
        self.follow()

    def _pass(self, move: VolumeMove) -> Callable[[bool], Command] | None:
        source, target = self._machines[move.from_node_id], self._machines[move.to_node_id]
        there, began_ns, me = target.keeper.storage, self._clock.now_ns, object()
        if not all(there.is_filling(each.target_id) for each in move.copies):
            return None
        if move.stage == "finishing" and any(map(source.agent.may_use, move.source_ids)):
            return None
        here = source.keeper.storage
        if not all(each in here.volumes for each in move.source_ids):
            return lambda _: NotePass(move.id, move.pass_id, error="it is gone", is_hopeless=True)
        read = {each.target_id: here.writes.get(each.source_id, 0) for each in move.copies}
        for copy in move.copies:
            self._writers[copy.target_id] = me
            there.volumes[copy.target_id] = here.volumes[copy.source_id]
            there.writes[copy.target_id] = TORN

        def finish(is_whole: bool) -> Command:
            is_ours = all(self._writers[id] is me and there.is_filling(id) for id in read)
            if not (is_whole and is_ours):
                is_full = is_ours and self._random.random() < 0.3
                return NotePass(move.id, move.pass_id, error="it broke off", is_hopeless=is_full)
            there.writes |= read
            took_ns = self._clock.now_ns - began_ns
            return NotePass(move.id, move.pass_id, tuple(map(path_of, read)), took_ns=took_ns)

        return finish

    def _restore(self, restore: Restore) -> Callable[[bool], Command] | None:
        there, id = self._machines[restore.node_id].keeper.storage, restore.volume_id
        if not there.is_filling(id):
            return None
        me = self._writers[id] = object()
        there.volumes[id], there.writes[id] = replace(restore.archive.spec, name=restore.name), TORN

        def finish(is_whole: bool) -> Command:
            if not (is_whole and self._writers[id] is me and there.is_filling(id)):
                return NoteRestore(restore.id, error="it broke off")
            there.writes[id] = 1
            return NoteRestore(restore.id, path_of(id))

        return finish

    def _migrate(self, disk: Disk, node_id: str) -> Callable[[bool], Command]:
        def finish(is_whole: bool) -> Command:
            if is_whole and disk.id in self._machines[disk.node_id].keeper.storage.disks:
                self._machines[node_id].keeper.storage.arrivals.add(disk.heir_id)
            return NoteDiskCopy(disk.heir_id)

        return finish
