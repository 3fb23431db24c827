"""What an agent remembers, in SQLite: its id, address, meta, servers, stamp, work and overlay.

A write survives the death of the agent, but is not synced, so that no start waits for the disk. A
power cut may lose the last writes; it ends the tasks too, and the server repeats its assignments.
"""

import sqlite3
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec

from roost.host.errors import StartupError
from roost.model.messages import Stamp
from roost.model.overlay import Overlay
from roost.runner.records import AllocationRecord

FORMAT = 1

_SCHEMA = """
CREATE TABLE node (id TEXT NOT NULL, address TEXT NOT NULL, stamp BLOB NOT NULL);
CREATE TABLE allocations (id TEXT PRIMARY KEY, record BLOB NOT NULL);
"""


class StoreError(Exception):
    """Nothing of the write was stored."""


class Store:
    """Its attributes are as they were when it was opened."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        node_id, address, stamp = database.execute("SELECT id, address, stamp FROM node").fetchone()
        self.node_id: str = node_id
        self.address: str = address
        self.stamp: Stamp | None = msgspec.json.decode(stamp, type=Stamp | None)
        self.allocations = [
            msgspec.json.decode(record, type=AllocationRecord)
            for (record,) in database.execute("SELECT record FROM allocations ORDER BY rowid")
        ]
        (view,) = database.execute("SELECT view FROM overlay").fetchone() or (b"null",)
        self.overlay: Overlay | None = msgspec.json.decode(view, type=Overlay | None)
        self._written_overlay = self.overlay
        self.meta: dict[str, str | None] = dict(database.execute("SELECT name, value FROM meta"))
        self.servers: list[str] = [url for (url,) in database.execute("SELECT url FROM servers")]

    def write_servers(self, servers: Iterable[str]) -> None:
        """A failure is no matter: the node has them in memory, and was given one at its start."""
        with suppress(sqlite3.Error), self._database as database:
            database.execute("DELETE FROM servers")
            database.executemany("INSERT INTO servers VALUES (?)", zip(servers))

    def write_meta(self, meta: Mapping[str, str | None]) -> None:
        """This write is synced, since no server would repeat it."""
        try:
            with self._database as database:
                database.execute("DELETE FROM meta")
                database.executemany("INSERT INTO meta VALUES (?, ?)", meta.items())
        except sqlite3.Error as error:
            raise StoreError(str(error)) from None
        with suppress(sqlite3.Error):
            self._database.execute("PRAGMA wal_checkpoint")

    def write(
        self,
        stamp: Stamp | None,
        address: str,
        records: Iterable[AllocationRecord],
        deleted: Iterable[str],
        overlay: Overlay | None = None,
    ) -> None:
        rows = [(record.id, msgspec.json.encode(record)) for record in records]
        try:
            with self._database as database:
                database.execute(
                    "UPDATE node SET address = ?, stamp = ?", (address, msgspec.json.encode(stamp))
                )
                database.executemany("DELETE FROM allocations WHERE id = ?", zip(deleted))
                database.executemany("REPLACE INTO allocations VALUES (?, ?)", rows)
                if overlay is not self._written_overlay:
                    view = msgspec.json.encode(overlay)
                    database.execute("REPLACE INTO overlay (rowid, view) VALUES (1, ?)", (view,))
        except sqlite3.Error as error:
            raise StoreError(str(error)) from None
        self._written_overlay = overlay


@contextmanager
def opened_store(path: Path) -> Iterator[Store]:
    try:
        path.touch(0o600)  # Jobs hold secrets.
        database = sqlite3.connect(path)
    except (OSError, sqlite3.Error) as error:
        raise StartupError(f"cannot open the node's state in {path}: {error}") from None
    with closing(database):
        try:
            _prepare(database, path)
            store = Store(database)
        except (sqlite3.Error, msgspec.DecodeError) as error:
            raise StartupError(f"cannot use the node's state in {path}: {error}") from None
        yield store


def _prepare(database: sqlite3.Connection, path: Path) -> None:
    (found,) = database.execute("PRAGMA user_version").fetchone()
    if found > FORMAT:
        raise StartupError(
            f"{path} has format {found}, but this Roost reads up to format {FORMAT}; upgrade Roost"
        )
    database.execute("PRAGMA journal_mode = WAL")
    if found == 0:
        # This one write is synced: a node that lost its id would join again as another.
        database.execute("PRAGMA synchronous = FULL")
        with database:
            database.executescript(f"BEGIN; {_SCHEMA} PRAGMA user_version = {FORMAT};")
            database.execute("INSERT INTO node VALUES (?, '', ?)", (str(uuid.uuid4()), b"null"))
    database.execute("PRAGMA synchronous = NORMAL")
    database.execute("CREATE TABLE IF NOT EXISTS overlay (view BLOB NOT NULL)")
    database.execute("CREATE TABLE IF NOT EXISTS meta (name TEXT PRIMARY KEY, value TEXT)")
    database.execute("CREATE TABLE IF NOT EXISTS servers (url TEXT NOT NULL)")
