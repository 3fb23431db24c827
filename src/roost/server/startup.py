"""From a data folder to a server that leads, or stands by."""

import asyncio
import logging
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING, NamedTuple

from roost import __version__
from roost.host.errors import StartupError
from roost.journal.contract import JournalError, Unreachable
from roost.journal.history import History
from roost.journal.sqlite import SqliteJournal
from roost.model.commands import BeginTerm, Refused
from roost.model.network import DEFAULT_CLUSTER_RANGE
from roost.model.record import SECOND
from roost.model.server_members import Member
from roost.protocol.leader_lease import READ_LEASE_MS, longest_doubt_ns
from roost.server import auth
from roost.server.config import ServerConfig
from roost.server.election import LeaderElection
from roost.server.keyring import Keyring
from roost.server.loop import Server
from roost.server.managed.folder import JOURNAL_FILE
from roost.server.peer_watch import until_refused
from roost.server.root_key import RootKey
from roost.state.committed import Committed

if TYPE_CHECKING:
    from roost.journal.etcd.journal import EtcdJournal

_RETRY_S = 0.5

_log = logging.getLogger(__name__)


class Opened(NamedTuple):
    server: Server
    keyring: Keyring
    token: str | None  # The administrator's, if it is known.
    election: LeaderElection | None
    writer: asyncio.Task[None]  # It ends only by a bug.
    root_key: RootKey
    shared: "EtcdJournal | None" = None


@asynccontextmanager
async def opened_server(config: ServerConfig, address: str) -> AsyncIterator[Opened]:
    """Lock the data folder first."""
    async with AsyncExitStack() as stack:
        try:
            opened = await (_open_shared if config.store else _open_alone)(config, address, stack)
        except JournalError as error:
            raise StartupError(str(error)) from None
        except Refused as error:
            raise StartupError(f"that cluster range will not do: {error}") from None
        yield opened


async def _open_alone(config: ServerConfig, address: str, stack: AsyncExitStack) -> Opened:
    journal = SqliteJournal(config.data_dir / JOURNAL_FILE)
    stack.push_async_callback(journal.close)
    root_key = RootKey(config)
    history = History(journal, root_key)
    state = await history.restore()
    token = auth.administrators_token(config, state)
    server = _server(config, history, state, token)
    await server.begin_term()
    keyring = root_key.keyring(state.cluster)
    if fault := keyring.fault(state.cluster):
        _log.error("%s", fault)  # Jobs that read no variable are still worth serving.
    if not history.is_sealed:
        _log.error("the journal is not encrypted, until this server is started with its root key")
    return Opened(server, keyring, token, None, _start(server.run(), stack), root_key)


def check_timeouts(config: ServerConfig) -> None:
    """Also for a single server, which another may join at any time."""
    if config.leader_timeout_s * SECOND > longest_doubt_ns(config.heartbeat_timeout_ns):
        raise StartupError("--leader-timeout may be at most 5 s more than --heartbeat-timeout")


async def _open_shared(config: ServerConfig, address: str, stack: AsyncExitStack) -> Opened:
    journal = _shared_journal(config)
    stack.push_async_callback(journal.close)
    root_key = RootKey(config)
    history = History(journal, root_key)
    state = await _restore_patiently(history)
    if not (state.clusters or config.token):
        raise StartupError("the servers of a new cluster need ROOST_TOKEN, the same on each")
    if state.clusters:
        _shared_keyring(root_key, state)  # A server that could not lead must not be elected.
    server = _server(config, history, state, config.token)
    me = Member(address, __version__, READ_LEASE_MS)
    election = LeaderElection(
        server, journal, me, config.leader_timeout_s, config.heartbeat_timeout_ns, until_refused
    )
    writer = _start(election.run(), stack)
    while not server.state.clusters:
        await asyncio.wait([writer], timeout=_RETRY_S / 10)
        if writer.done():
            writer.result()
    token = auth.administrators_token(config, server.state)
    keyring = _shared_keyring(root_key, server.state)
    return Opened(server, keyring, token, election, writer, root_key, journal)


def _shared_journal(config: ServerConfig) -> "EtcdJournal":
    from roost.journal.etcd.journal import EtcdJournal

    if config.store is None:
        raise ValueError("this server has a journal of its own")
    if (config.data_dir / JOURNAL_FILE).exists():
        hint = "" if config.store.is_managed else "; `roost snapshot` moves a cluster to your etcd"
        _log.warning("%s is not read%s", JOURNAL_FILE, hint)
    return EtcdJournal(config.store)


async def _restore_patiently(history: History) -> Committed:
    complaint = ""
    while True:
        try:
            return await history.restore()
        except Unreachable as error:
            if not complaint:
                _log.warning("%s; this server waits for it", complaint := str(error))
        await asyncio.sleep(_RETRY_S)


def _shared_keyring(root_key: RootKey, state: Committed) -> Keyring:
    keyring = root_key.keyring(state.cluster)
    if keyring.fault(state.cluster):
        raise StartupError(
            f"this server lacks the key of cluster {state.cluster.id}; start it with the others' "
            "--key-file, or with their ROOST_TOKEN"
        )
    return keyring


def _server(config: ServerConfig, history: History, state: Committed, token: str | None) -> Server:
    wanted = config.cluster_range
    if wanted and state.clusters and wanted != state.cluster.cluster_range:
        raise StartupError(f"the cluster range is {state.cluster.cluster_range}, for good")
    first_command = BeginTerm(auth.digest(token or ""), wanted or DEFAULT_CLUSTER_RANGE)
    return Server(history, state, first_command, config.heartbeat_timeout_ns)


def _start(work: Coroutine[None, None, None], stack: AsyncExitStack) -> asyncio.Task[None]:
    task = asyncio.create_task(work)
    stack.push_async_callback(asyncio.wait, [task])
    stack.callback(task.cancel)
    return task
