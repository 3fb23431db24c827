"""From a data folder to a server that leads."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from roost.host.errors import StartupError
from roost.journal.contract import JournalError
from roost.journal.history import History
from roost.journal.sqlite import SqliteJournal
from roost.model.commands import Refused, TakeOffice
from roost.model.network import DEFAULT_CLUSTER_RANGE
from roost.server import auth
from roost.server.config import ServerConfig
from roost.server.loop import Server

JOURNAL_FILE = "journal.db"


@asynccontextmanager
async def opened_server(config: ServerConfig) -> AsyncIterator[tuple[Server, str | None]]:
    """The server, and the administrator's token if it is known. Lock the data folder first."""
    journal = SqliteJournal(config.data_dir / JOURNAL_FILE)
    try:
        yield await _open(config, History(journal))
    finally:
        await journal.close()


async def _open(config: ServerConfig, history: History) -> tuple[Server, str | None]:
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
    return server, token
