"""Copies data between nodes, for the moves and sticky disks that the core says are due.

Both nodes dial the leader, which passes their bytes on as fast as the slower takes them. So a copy
needs no port but the server's, and is as secure as the nodes' links. It has sockets of its own.

Nothing here is stored. A new leader begins the pass again, and compares every file.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus

from roost.host.lifetime import run_until
from roost.model.commands import NoteDiskCopy, NotePass, Refused, Unavailable
from roost.model.messages import (
    Changed,
    Chunk,
    DataQuestion,
    Failure,
    Finished,
    Inventory,
    Pack,
    Question,
    ReceiveVolume,
    SendVolume,
    Unpack,
    Written,
)
from roost.model.volume import Disk
from roost.model.volume_move import Copy, VolumeMove
from roost.server.calls import Calls, CallStream
from roost.server.chores import Chores, run_chores
from roost.server.loop import Server

_LINK_LOOK_S = 0.05
_DISK_TRIES = 3

_log = logging.getLogger(__name__)


class TransferError(Exception):
    def __init__(self, reason: str, is_hopeless: bool = False) -> None:
        super().__init__(reason)
        self.is_hopeless = is_hopeless


@dataclass
class Progress:
    """Of one pass. rsync sends only what differs, so it may end before it has sent all."""

    began_s: float = field(default_factory=time.monotonic)
    sent_bytes: int = 0
    due_bytes: int = 0
    size_bytes: int = 0


class Transfers:
    def __init__(self, server: Server, calls: Calls) -> None:
        self._server, self._calls = server, calls
        # By target: the term and the time of its last pass, if that succeeded.
        self._last_pass: dict[str, tuple[int, int]] = {}
        self.progress: dict[str, Progress] = {}  # By move.

    async def run(self) -> None:
        await run_chores(self._server, ("volume_moves", "disks"), self._wanted)

    def _wanted(self) -> Chores:
        state = self._server.state
        moves = {each.id: each for each in state.active_moves[True]}
        targets = {copy.target_id for each in moves.values() for copy in each.copies}
        self._last_pass = {id: each for id, each in self._last_pass.items() if id in targets}
        self.progress = {id: each for id, each in self.progress.items() if id in moves}
        return {
            **{(id, m.pass_id): partial(self._pass, m) for id, m in moves.items() if m.wants_pass},
            **{(d.id, d.heir_id): partial(self._migrate, d) for d in state.leaving_disks[True]},
        }

    async def _pass(self, move: VolumeMove) -> None:
        progress = self.progress[move.id] = Progress()
        try:
            paths = tuple([await self._copy(move, each, progress) for each in move.copies])
        except TransferError as error:
            report = NotePass(
                move.id, move.pass_id, error=str(error), is_hopeless=error.is_hopeless
            )
        else:
            took_ns = int((time.monotonic() - progress.began_s) * 1e9)
            report = NotePass(move.id, move.pass_id, paths, progress.size_bytes, took_ns)
        with suppress(Refused):  # The next leader repeats it.
            await self._server.execute(report)

    async def _copy(self, move: VolumeMove, copy: Copy, progress: Progress) -> str:
        term, is_last = self._server.state.cluster.term, move.stage == "finishing"
        last_term, since_ns = self._last_pass.pop(copy.target_id, (0, 0))
        since_ns *= last_term == term
        found: list[Inventory] = []

        def watch(piece: Chunk | Inventory) -> None:
            if isinstance(piece, Chunk):
                progress.sent_bytes += len(piece.data)
            else:
                found.append(piece)
                progress.due_bytes += piece.changed_bytes
                progress.size_bytes += piece.size_bytes

        nodes = move.from_node_id, move.to_node_id
        receive = ReceiveVolume(
            id=copy.target_id,
            is_first=not since_ns,
            is_last=is_last,
            bytes_per_second=move.options.bytes_per_second,
        )
        send = SendVolume(id=copy.source_id, since_ns=since_ns, is_last=is_last)
        path = await self._relay(*nodes, send, receive, watch)
        if is_last:
            send = SendVolume(id=copy.source_id, is_last=True, verifies=True)
            await self._relay(*nodes, send, ReceiveVolume(id=copy.target_id, verifies=True))
        self._last_pass[copy.target_id] = term, found[0].since_ns
        return path

    async def _migrate(self, disk: Disk) -> None:
        for attempt in range(_DISK_TRIES):
            await asyncio.sleep(attempt)
            if (heir := self._server.state.allocations.get(disk.heir_id)) is None:
                break
            try:
                questions = Pack("disk", disk.id), Unpack("disk", heir.id)
                await self._relay(disk.node_id, heir.node_id, *questions)
                break
            except TransferError as error:
                _log.warning("cannot copy the sticky disk %s: %s", disk.id[:8], error)
        with suppress(Refused):
            await self._server.execute(NoteDiskCopy(disk.heir_id))

    async def _relay(
        self,
        source_id: str,
        target_id: str,
        send: DataQuestion,
        receive: DataQuestion,
        watch: Callable[[Chunk | Inventory], None] = lambda _: None,
    ) -> str:
        """Returns where the target has put the data. Raises TransferError."""

        async def forward(source: CallStream, target: CallStream) -> str:
            async for piece in source.answers:
                if not isinstance(piece, Chunk | Changed | Inventory | Finished):
                    raise self.error(source_id, piece)
                if isinstance(piece, Chunk | Inventory):
                    watch(piece)
                with suppress(ConnectionError):  # The other direction tells of that.
                    await target.send(piece)
            raise self.error(source_id, None)

        async def back(source: CallStream, target: CallStream) -> str:
            async for piece in target.answers:
                if isinstance(piece, Written):
                    return piece.path
                if not isinstance(piece, Chunk):
                    raise self.error(target_id, piece)
                with suppress(ConnectionError):
                    await source.send(piece)
            raise self.error(target_id, None)

        async with self.call(target_id, receive) as target, self.call(source_id, send) as source:
            return await run_until(forward(source, target), back(source, target))

    @asynccontextmanager
    async def call(self, node_id: str, question: Question) -> AsyncIterator[CallStream]:
        """It waits for the node's link, unless the node is silent. Raises TransferError."""
        try:
            while (link := self._server.leader.sessions.link_to(node_id)) is None:
                node = self._server.state.nodes.get(node_id)
                if node is None or node.status != "ready":
                    raise TransferError(f"node {self._server.state.node_name(node_id)} is silent")
                await asyncio.sleep(_LINK_LOOK_S)
            async with self._calls.ask(node_id, link, question) as call:
                first = await anext(call.answers, None)
                if first is None or isinstance(first, Failure):
                    raise self.error(node_id, first)
                yield call
        except Unavailable as error:
            raise self.error(node_id, Failure(503, str(error))) from None

    def error(self, node_id: str, answer: object) -> TransferError:
        name = self._server.state.node_name(node_id)
        if not isinstance(answer, Failure):
            return TransferError(f"the connection to node {name} was lost")
        is_hopeless = answer.status != HTTPStatus.SERVICE_UNAVAILABLE
        return TransferError(f"on node {name}, {answer.reason}", is_hopeless)
