"""From a data folder to a server that leads."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from roost.host.errors import StartupError
from roost.journal.contract import JournalError
from roost.journal.history import History
from roost.journal.sqlite import SqliteJournal
from roost.model.commands import Refused, TakeOffice, Unavailable
from roost.model.network import DEFAULT_CLUSTER_RANGE
from roost.server import auth
from roost.server.config import ServerConfig
from roost.server.keyring import Keyring, derived_keyring, given_keyring
from roost.server.loop import Server

JOURNAL_FILE = "journal.db"

_log = logging.getLogger(__name__)


class Opened(NamedTuple):
    server: Server
    keyring: Keyring
    token: str | None  # The administrator's, if it is known.


@asynccontextmanager
async def opened_server(config: ServerConfig) -> AsyncIterator[Opened]:
    """Lock the data folder first."""
    journal = SqliteJournal(config.data_dir / JOURNAL_FILE)
    try:
        yield await _open(config, History(journal))
    finally:
        await journal.close()


async def _open(config: ServerConfig, history: History) -> Opened:
    keyring = given_keyring(config)
    try:
        state = await history.restore()
        token = auth.administrators_token(config, state)
        wanted = config.cluster_range
        if wanted and state.clusters and wanted != state.cluster.cluster_range:
            raise StartupError(f"the cluster range is {state.cluster.cluster_range}, for good")
        founding = TakeOffice(auth.digest(token or ""), wanted or DEFAULT_CLUSTER_RANGE)
        server = Server(history, state, founding, config.heartbeat_timeout_ns)
        await server.take_office()
    except JournalError as error:
        raise StartupError(str(error)) from None
    except Refused as error:
        raise StartupError(f"that cluster range will not do: {error}") from None
    keyring = keyring or derived_keyring(config.data_dir, state.cluster, token)
    try:
        for key in state.cluster.keyring:
            keyring.unwrap(key)
    except Unavailable as error:
        _log.error("%s", error)  # Jobs that read no variable are still worth serving.
    return Opened(server, keyring, token)
