"""Takes the backups that are pending, one at a time, prunes, and fills the volumes of restores.

Nothing here is stored. A new leader lists the repository, and begins an unfinished backup again.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from roost.core.backups.contents import Preparation, Source, contents_of, use_of
from roost.host.lifetime import run_until
from roost.model.backup import (
    Archive,
    Backup,
    Listed,
    NoteBackup,
    NoteRepository,
    NoteRestore,
    Outcome,
    Repository,
    Restore,
    Secrets,
)
from roost.model.commands import Refused
from roost.model.messages import (
    Chunk,
    Execute,
    Exited,
    Finished,
    Input,
    Output,
    Unpack,
    Written,
)
from roost.server.backups.restic import RepositoryError, Restic, archive_file
from roost.server.calls import CallStream
from roost.server.chores import Chores, run_chores
from roost.server.keyring import Keyring
from roost.server.loop import Server
from roost.server.restore import snapshot_of
from roost.server.transfers import TransferError, Transfers
from roost.server.watches import Topic

_BACKUPS = (Topic("backups"),)
_RESTORES_AT_ONCE = 2
_RETRY_S, _RELIST_S = 600, 6 * 3600
_COMMAND_S, _STALL_S = 3600, 300
_OUTPUT_KEPT_BYTES = 300

_log = logging.getLogger(__name__)


class BackupWorker:
    def __init__(
        self, server: Server, transfers: Transfers, keyring: Keyring, data_dir: Path
    ) -> None:
        self._server, self._transfers = server, transfers
        self._keyring, self._data_dir = keyring, data_dir

    async def run(self) -> None:
        await run_chores(self._server, ("repositories", "restores"), self._wanted)

    def secrets_of(self, repository: Repository) -> Secrets:
        plain = self._keyring.unseal(self._server.state.cluster, repository)
        return msgspec.json.decode(plain, type=Secrets)

    def restic(self) -> Restic:
        """Raises Refused."""
        if (repository := self._server.state.repository) is None:
            raise RepositoryError("the cluster has no repository")
        return Restic(repository.location, self.secrets_of(repository), self._data_dir)

    def _wanted(self) -> Chores:
        state = self._server.state
        filling = (each for each in state.active_restores[True] if each.stage == "filling")
        first = sorted(filling, key=attrgetter("create_index", "id"))[:_RESTORES_AT_ONCE]
        return {
            **{each.create_index: self._keep_up for each in state.repositories},
            **{each.id: partial(self._fill, each) for each in first},
        }

    async def _keep_up(self) -> None:
        """Pruning locks the repository, so it takes its turn among the backups."""
        server, list_at_s, prune_at_s = self._server, 0.0, 0.0
        while True:
            seen, state, now_s = server.watches.index_of(_BACKUPS), server.state, time.monotonic()
            pending = sorted(state.backups_in_stage["pending"], key=attrgetter("create_index"))
            doomed = {each.id for each in state.backups_in_stage["deleting"]}
            if now_s >= list_at_s:
                list_at_s = now_s + (_RELIST_S if await self._tidy(set()) else _RETRY_S)
            elif pending:
                await run_until(self._take(pending[0]), self._until_deleted(pending[0]))
            elif doomed and now_s >= prune_at_s:
                prune_at_s = 0 if await self._tidy(doomed) else now_s + _RETRY_S
            else:
                await server.watches.wait(_BACKUPS, seen, _RETRY_S)

    async def _tidy(self, doomed: set[str]) -> bool:
        try:
            if doomed:
                await self.restic().prune(doomed)
            report = NoteRepository(await self.restic().backups())
        except Refused as error:
            report = NoteRepository(error=str(error))
        await self._server.execute(report)
        return not report.error

    async def _until_deleted(self, backup: Backup) -> None:
        server = self._server
        while (now := server.state.backups.get(backup.id)) and now.stage != "deleting":
            await server.watches.wait(_BACKUPS, server.watches.index_of(_BACKUPS), _RETRY_S)

    async def _take(self, backup: Backup) -> None:
        outcome = Outcome(taken_ns=time.time_ns())
        try:
            restic = self.restic()
            sources, omissions = await self._server.ask(partial(contents_of, scope=backup.scope))
            prepared: set[Preparation] = set()
            archives = [await self._archive(restic, backup, each, prepared) for each in sources]
            outcome = replace(outcome, archives=tuple(archives), omissions=omissions)
            if backup.scope.kind == "cluster" or any(each.snapshot_id for each in archives):
                listed = Listed(backup.id, backup.scope, backup.scheduled_by, outcome)
                last_id = await restic.finish(listed, self._last_part(listed))
                outcome = replace(outcome, snapshot_id=last_id)
            elif not archives:
                outcome = replace(outcome, error=f"{backup.scope} has no volume that Roost made")
        except Refused as error:
            outcome = replace(outcome, error=str(error))
        await self._server.execute(NoteBackup(backup.id, outcome))

    async def _last_part(self, backup: Listed) -> AsyncIterator[bytes]:
        if backup.scope.kind != "cluster":
            yield msgspec.json.encode(backup)
            return
        for chunk in snapshot_of(self._server.state, self._keyring)():
            yield chunk
            await asyncio.sleep(0)

    async def _archive(
        self, restic: Restic, backup: Backup, source: Source, prepared: set[Preparation]
    ) -> Archive:
        """A volume that fails does not keep the others out. Raises RepositoryError."""
        archive, question = source
        ask_use, size_bytes = partial(self._server.ask, partial(use_of, source=source)), 0

        async def chunks(call: CallStream) -> AsyncIterator[bytes]:
            nonlocal size_bytes
            while isinstance(piece := await self._next(call), Chunk):
                size_bytes += len(piece.data)
                yield piece.data
            if not isinstance(piece, Finished):
                raise self._transfers.error(archive.node_id, piece)

        try:
            node, before = self._server.state.nodes.get(archive.node_id), await ask_use()
            if node and not node.fingerprint.copies_as:
                raise TransferError(f"node {node.name} has a Roost that is too old for backups")
            for each in (each for each in before.preparations if each not in prepared):
                await self._prepare(each)
                prepared.add(each)
            async with self._transfers.call(archive.node_id, question) as call:
                tags = f"backup={backup.id}", f"namespace={archive.spec.namespace}"
                id = await restic.store(archive_file(archive.spec.name), chunks(call), tags)
        except TransferError as error:
            return replace(archive, error=str(error))
        consistency: Literal["idle", "prepared", "live"] = "idle"
        if before.is_used or (await ask_use()).is_used:
            consistency = "prepared" if before.preparations else "live"
        return replace(archive, snapshot_id=id, size_bytes=size_bytes, consistency=consistency)

    async def _next(self, call: CallStream) -> object:
        """None if the node has hung up, or is frozen."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_STALL_S):
                return await anext(call.answers, None)
        return None

    async def _prepare(self, command: Preparation) -> None:
        question, said = Execute(command.allocation_id, command.task, command.argv, False), b""
        try:
            async with (
                asyncio.timeout(_COMMAND_S),
                self._transfers.call(command.node_id, question) as call,
            ):
                with suppress(ConnectionError):
                    await call.send(Input(end=True))
                while isinstance(piece := await self._next(call), Output):
                    said = (said + piece.data * (piece.stream == "stderr"))[-_OUTPUT_KEPT_BYTES:]
        except TimeoutError:
            raise TransferError("its command did not end in an hour") from None
        if not isinstance(piece, Exited):
            raise self._transfers.error(command.node_id, piece)
        if piece.code:
            # A task's output may hold secrets, and more tokens may read a backup's error.
            _log.warning("the backup command in %s said: %r", command.allocation_id[:8], said)
            raise TransferError(f"its command exited with {piece.code}; see the leader's log")

    async def _fill(self, restore: Restore) -> None:
        archive, node_id = restore.archive, restore.node_id

        async def feed(call: CallStream) -> str:
            reading = self.restic().read(archive.snapshot_id, archive_file(archive.spec.name))
            with suppress(ConnectionError):  # The other direction tells of that.
                async with aclosing(reading):
                    async for data in reading:
                        await call.send(Chunk(data))
                await call.send(Finished())
            return await asyncio.Future()

        async def outcome(call: CallStream) -> str:
            if isinstance(answer := await anext(call.answers, None), Written):
                return answer.path
            raise self._transfers.error(node_id, answer)

        try:
            async with self._transfers.call(node_id, Unpack("volume", restore.volume_id)) as call:
                report = NoteRestore(restore.id, await run_until(feed(call), outcome(call)))
        except TransferError as error:
            if not error.is_hopeless:
                return  # It is tried again, until the core gives the node up.
            report = NoteRestore(restore.id, error=str(error))
        except Refused as error:
            report = NoteRestore(restore.id, error=str(error))
        await self._server.execute(report)
