"""The journal of a single server: one SQLite file, written from one thread.

A commit is one row, since rows written one by one would each wait for the interpreter's lock. Each
row has a checksum and names the one before it, so that damage and gaps are found on loading.
"""

import asyncio
import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar
from zlib import crc32

from roost.journal.contract import Contents, JournalError
from roost.journal.high_water import HighWater

T = TypeVar("T")

LAYOUT_VERSION = 1
_WAL_KEPT_BYTES = 16 * 2**20
_CREATE = f"""
    BEGIN;
    CREATE TABLE log (last_index INTEGER PRIMARY KEY, previous_index, checksum, data);
    CREATE TABLE snapshot (part INTEGER PRIMARY KEY, parts, last_index, checksum, data);
    PRAGMA user_version = {LAYOUT_VERSION};
    COMMIT;
"""


class SqliteJournal:
    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._path = path
        self._thread = ThreadPoolExecutor(1, "journal")
        self._connection: sqlite3.Connection | None = None
        self._last_index = 0
        self._high_water = HighWater(path)

    @property
    def last_index(self) -> int:
        return self._last_index

    async def load(self) -> Contents:
        return await self._call(self._load)

    async def append(self, index: int, entry: bytes) -> None:
        def write() -> None:
            row = (index, self._last_index, crc32(entry), entry)
            self._database().execute("INSERT INTO log VALUES (?, ?, ?, ?)", row)
            self._last_index = index
            self._high_water.note(index)

        await self._call(write)

    async def compact(self, index: int, snapshot: Sequence[bytes]) -> None:
        def write() -> None:
            rows = [(at, len(snapshot), index, crc32(p), p) for at, p in enumerate(snapshot)]
            with self._database() as database:
                database.execute("BEGIN")
                database.execute("DELETE FROM snapshot")
                database.execute("DELETE FROM log WHERE last_index <= ?", (index,))
                database.executemany("INSERT INTO snapshot VALUES (?, ?, ?, ?, ?)", rows)

        await self._call(write)

    async def scrub(self) -> None:
        def rewrite() -> None:
            self._database().execute("VACUUM")
            self._database().execute("PRAGMA wal_checkpoint(TRUNCATE)")

        await self._call(rewrite)

    async def close(self) -> None:
        await self._call(self._disconnect)
        self._thread.shutdown()

    async def _call(self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work)
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_FULL:
                raise JournalError(f"the disk that holds the journal {self.name} is full") from None
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise self._damaged(str(error)) from None
            raise JournalError(f"cannot use the journal {self.name}: {error}") from None
        except OSError as error:
            raise JournalError(f"cannot use the journal {self.name}: {error.strerror}") from None

    def _database(self) -> sqlite3.Connection:
        if self._connection is None:
            self._path.touch(mode=0o600)
            database = self._connection = sqlite3.connect(self._path, isolation_level=None)
            # One process has the file, so its log needs no shared memory, which a full disk denies.
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            (layout,) = database.execute("PRAGMA user_version").fetchone()
            if layout > LAYOUT_VERSION:
                raise JournalError(
                    f"the journal {self.name} has layout {layout}, "
                    f"and this release reads up to {LAYOUT_VERSION}"
                )
            if not layout and database.execute("SELECT 1 FROM sqlite_master").fetchone():
                raise JournalError(f"the journal {self.name} is a database of another program")
            database.execute("PRAGMA journal_mode = WAL")
            database.execute("PRAGMA synchronous = FULL")
            database.execute(f"PRAGMA journal_size_limit = {_WAL_KEPT_BYTES}")
            if not layout:
                database.executescript(_CREATE)
        return self._connection

    def _disconnect(self) -> None:
        self._high_water.close()
        if self._connection is not None:
            connection, self._connection = self._connection, None
            connection.close()

    def _load(self) -> Contents:
        self._disconnect()  # Only a new connection is sure to see what a failed write left.
        reached = self._high_water.read()
        if reached and not (self._path.exists() and self._path.stat().st_size):
            raise self._cut_off("it is missing or empty", reached)
        database = self._database()
        contents, index = Contents([], []), 0
        parts = database.execute("SELECT * FROM snapshot ORDER BY part").fetchall()
        for part, count, index, checksum, data in parts:
            if count != len(parts):
                raise self._damaged(f"its snapshot at index {index} is incomplete")
            contents.snapshot.append(self._checked(data, checksum, f"snapshot part {part}"))
        for last, previous, checksum, data in database.execute("SELECT * FROM log ORDER BY 1"):
            if previous != index:
                raise self._damaged(f"the commits between index {index} and {previous} are missing")
            contents.log.append(self._checked(data, checksum, f"commit {last}"))
            index = last
        if index < reached:
            raise self._cut_off(f"it ends at index {index}", reached)
        self._last_index = index
        return contents

    def _checked(self, data: object, checksum: int, what: str) -> bytes:
        if not isinstance(data, bytes) or crc32(data) != checksum:
            raise self._damaged(f"{what} fails its checksum")
        return data

    def _cut_off(self, end: str, reached: int) -> JournalError:
        return self._damaged(
            f"{end}, though commits up to {reached} were acknowledged; "
            f"to go on without them, delete {self._high_water.path}"
        )

    def _damaged(self, cause: str) -> JournalError:
        return JournalError(f"the journal {self.name} is damaged: {cause}")
