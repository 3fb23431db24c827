"""From a data folder to a server that leads."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from roost.host.errors import StartupError
from roost.journal.contract import JournalError
from roost.journal.history import History
from roost.journal.sqlite import SqliteJournal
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
        server = Server(history, state, auth.digest(token or ""), config.heartbeat_timeout_ns)
        await server.take_office()
    except JournalError as error:
        raise StartupError(str(error)) from None
    return server, token
