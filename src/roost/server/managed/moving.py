"""Copies the journal from SQLite to etcd, and back. No server may be using either meanwhile.

The copy is one snapshot whose parts are the entries as they are, so it needs no key.
"""

import asyncio
import shutil
from contextlib import suppress

from msgspec.structs import replace

from roost import __version__
from roost.journal.contract import Journal, JournalError
from roost.journal.etcd.journal import EtcdJournal
from roost.journal.history import History
from roost.journal.sqlite import SqliteJournal
from roost.model.commands import BeginTerm
from roost.model.server_members import Member
from roost.server.config import ServerConfig
from roost.server.loop import Server
from roost.server.managed import addresses
from roost.server.managed.folder import Membership, StoreFolder
from roost.server.managed.process import EtcdProcess, installed_version
from roost.server.root_key import RootKey

_LEASE_S = 3600  # Nobody else can reach this etcd yet.


async def to_etcd(folder: StoreFolder, etcd: EtcdProcess) -> None:
    source, target = SqliteJournal(folder.journal), EtcdJournal(etcd.config)
    try:
        await target.enrol(Member("", __version__), _LEASE_S)
        if not await target.campaign():
            raise JournalError("the new etcd already has a leader")
        await _copy(source, target)
        await target.leave()
    finally:
        await source.close()
        await target.close()


async def to_sqlite(folder: StoreFolder, membership: Membership, config: ServerConfig) -> None:
    """What this one member has, though the others may have acknowledged more.

    A member without a quorum cannot be read. So a copy of it is forced into a cluster of its own,
    on loopback, and is thrown away afterwards.
    """
    copy = folder.path / "recovery"
    with folder.writing():
        with suppress(FileNotFoundError):
            shutil.rmtree(copy)
        await asyncio.to_thread(shutil.copytree, folder.etcd_data, copy)
    hidden = replace(membership, peer=addresses.free_local_address(), peers={})
    etcd = EtcdProcess(folder, hidden, "recovery", "127.0.0.1", await installed_version())
    folder.discard_journal()
    source, target = EtcdJournal(etcd.config), SqliteJournal(folder.journal)
    try:
        etcd.start(forced_from=copy)
        await etcd.until_ready()
        await _copy(source, target)
        await _begin_epoch(target, config)
    finally:
        await target.close()
        await source.close()
        await etcd.close()
        shutil.rmtree(copy, ignore_errors=True)


async def _copy(source: SqliteJournal | EtcdJournal, target: Journal) -> None:
    contents = await source.load()
    parts = [*contents.snapshot, *contents.log]
    if not parts:
        raise JournalError(f"the journal {source.name} is empty")
    await target.load()
    await target.append(source.last_index, b"")  # A snapshot takes the place of an entry.
    await target.compact(source.last_index, parts)
    if await target.load() != (parts, []):
        raise JournalError(f"the journal {target.name} differs from what was copied to it")


async def _begin_epoch(journal: Journal, config: ServerConfig) -> None:
    """As after a restore: nodes may have heard of commits that this state lacks."""
    history = History(journal, RootKey(config))
    state = await history.restore()
    restored = BeginTerm(state.cluster.token_digest, restored=True)
    await Server(history, state, restored, config.heartbeat_timeout_ns).begin_term()
