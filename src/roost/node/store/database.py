"""What an agent remembers, in SQLite: its id, address, meta, servers, stamp, work and overlay.

A write survives the death of the agent, but is not synced, so that no start waits for the disk. A
power cut may lose the last writes; it ends the tasks too, and the server repeats its assignments.

The node's identity and its records have copies outside the database, which make up for its loss.
"""

import logging
import re
import sqlite3
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from roost.host.errors import StartupError
from roost.model.messages import Stamp
from roost.model.overlay import Overlay
from roost.node.link import membership
from roost.node.store.record_copies import FILE as IDENTITY_FILE
from roost.node.store.record_copies import Identity, RecordCopies, read_identity, write_identity
from roost.runner.records import AllocationRecord

log = logging.getLogger(__name__)

FORMAT = 1

_SCHEMA = """
CREATE TABLE node (id TEXT NOT NULL, address TEXT NOT NULL, stamp BLOB NOT NULL);
CREATE TABLE allocations (id TEXT PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE overlay (view BLOB NOT NULL);
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE servers (url TEXT NOT NULL);
"""
_HIGHEST_FORMAT = 255  # That any release will ever have.
_UUID = re.compile(r"[0-9a-f-]{36}")
_DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class StoreError(Exception):
    """The write has to be repeated."""


class _Damaged(Exception):
    pass


class Store:
    """Its attributes are as they were when it was opened."""

    def __init__(self, database: sqlite3.Connection, path: Path, identity: Identity | None) -> None:
        self._database, self._path = database, path
        node_id, address, stamp = database.execute("SELECT id, address, stamp FROM node").fetchone()
        if identity and identity.id != node_id and not _UUID.fullmatch(node_id):
            raise _Damaged("the node's id is garbled")
        self.node_id: str = node_id
        self.address: str = address
        self.stamp: Stamp | None = msgspec.json.decode(stamp, type=Stamp | None)
        if self.stamp is None and identity and identity.id == node_id and identity.cluster_id:
            self.stamp = Stamp(identity.cluster_id, 0, 0, 0)
        (view,) = database.execute("SELECT view FROM overlay").fetchone() or (b"null",)
        self.overlay: Overlay | None = msgspec.json.decode(view, type=Overlay | None)
        self._written_overlay = self.overlay
        self.meta: dict[str, str | None] = dict(database.execute("SELECT name, value FROM meta"))
        self.servers: list[str] = [url for (url,) in database.execute("SELECT url FROM servers")]
        self._identity, self._written_identity = Identity(node_id, meta=self.meta), identity
        self._copies = RecordCopies(path.parent)
        self.allocations = self._read_allocations()
        self._unwritten = self.allocations  # Either the database or the copies may lack any.
        try:
            self.write(self.stamp, address, (), (), self.overlay)
        except StoreError as error:  # On a full disk, the first write that succeeds catches up.
            if _is_damage(error.__cause__):
                raise _Damaged(error.__cause__) from None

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
        self._identity = replace(self._identity, meta=dict(meta))
        with suppress(sqlite3.Error, OSError):
            self._database.execute("PRAGMA wal_checkpoint")
            self._write_identity()

    def write(
        self,
        stamp: Stamp | None,
        address: str,
        records: Iterable[AllocationRecord],
        deleted: Collection[str],
        overlay: Overlay | None = None,
    ) -> None:
        latest = {r.id: r for r in (*self._unwritten, *records) if r.id not in deleted}
        rows = [(id, msgspec.json.encode(record)) for id, record in latest.items()]
        self._identity = replace(self._identity, cluster_id=stamp.cluster_id if stamp else "")
        try:
            self._write_identity()
            self._copies.delete(deleted)
            with self._database as database:
                database.execute(
                    "UPDATE node SET address = ?, stamp = ?", (address, msgspec.json.encode(stamp))
                )
                database.executemany("DELETE FROM allocations WHERE id = ?", zip(deleted))
                database.executemany("REPLACE INTO allocations VALUES (?, ?)", rows)
                if overlay is not self._written_overlay:
                    view = msgspec.json.encode(overlay)
                    database.execute("REPLACE INTO overlay (rowid, view) VALUES (1, ?)", (view,))
            self._copies.write(latest.values())
        except (sqlite3.Error, OSError) as error:
            remedy = "; restart the agent, which rebuilds it" if _is_damage(error) else ""
            raise StoreError(f"{error}{remedy}") from error
        self._written_overlay, self._unwritten = overlay, []

    def erase_overwritten(self) -> None:
        """Leaves no trace of earlier records in free pages or the log. Call it from a thread."""
        existing = f"{self._path.absolute().as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(existing, uri=True)) as own:
                own.execute("PRAGMA synchronous = NORMAL")
                own.execute("PRAGMA temp_store = MEMORY")
                try:
                    own.execute("VACUUM")
                finally:  # A disk that is too full for that still lets the log be emptied.
                    own.execute("PRAGMA wal_checkpoint")  # Unlike the next, it holds up no write.
                    (is_busy, *_) = own.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        except sqlite3.Error as error:
            raise StoreError(str(error)) from None
        if is_busy:
            raise StoreError("another process is reading it")

    def close(self) -> None:
        self._database.close()

    def _read_allocations(self) -> list[AllocationRecord]:
        rows = self._database.execute("SELECT id, record FROM allocations ORDER BY rowid")
        records = {id: msgspec.json.decode(record, type=AllocationRecord) for id, record in rows}
        for copy in self._copies.read():
            # The database is behind if it was rebuilt, or has lost its write-ahead log.
            if copy.id not in records or _progress(copy) > _progress(records[copy.id]):
                records[copy.id] = copy
        return list(records.values())

    def _write_identity(self) -> None:
        if self._identity != self._written_identity:
            write_identity(self._path.parent, self._identity)
            self._written_identity = self._identity


def _progress(record: AllocationRecord) -> tuple[bool, int]:
    return record.has_ended, record.runs


@contextmanager
def opened_store(path: Path) -> Iterator[Store]:
    """A store that is missing, empty or damaged is rebuilt. Raises StartupError."""
    try:
        identity = read_identity(path.parent)
        try:
            store = _open(path, identity)
        except _Damaged as damage:
            if identity is None:
                raise _unknown_node(path, f"is damaged ({damage})") from None
            log.warning("%s is damaged: %s", path, damage)
            for suffix in ("-wal", "-shm", ""):
                Path(f"{path}{suffix}").unlink(missing_ok=True)
            store = _open(path, identity)
    except (OSError, sqlite3.Error, _Damaged) as error:
        raise StartupError(f"cannot use the node's state in {path}: {error}") from None
    with closing(store):
        yield store


def _open(path: Path, identity: Identity | None) -> Store:
    path.touch(0o600)  # Jobs hold secrets.
    with ExitStack() as on_failure:
        database = on_failure.enter_context(closing(sqlite3.connect(path)))
        try:
            _prepare(database, path, identity)
            store = Store(database, path, identity)
        except sqlite3.Error as error:
            if _is_damage(error):
                raise _Damaged(error) from None
            raise
        except (msgspec.DecodeError, TypeError, UnicodeError) as error:
            raise _Damaged(error) from None
        on_failure.pop_all()
    return store


def _is_damage(error: BaseException | None) -> bool:
    """A full disk, say, is nothing against the file. Text that is not UTF-8 comes with no code."""
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)
    return isinstance(error, sqlite3.Error) and code & 0xFF in _DAMAGE_CODES


def _prepare(database: sqlite3.Connection, path: Path, identity: Identity | None) -> None:
    (found,) = database.execute("PRAGMA user_version").fetchone()
    if not 0 <= found <= _HIGHEST_FORMAT:
        raise _Damaged("its header is garbled")
    if found > FORMAT:
        raise StartupError(
            f"{path} has format {found}, but this Roost reads up to format {FORMAT}; upgrade Roost"
        )
    if (verdict := database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise _Damaged(" ".join(verdict.split()))
    if found == 0 and identity is None and _was_a_node(path.parent):
        raise _unknown_node(path, "is empty")
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("PRAGMA synchronous = NORMAL")
    database.execute("PRAGMA secure_delete = ON")
    if found == 0:
        with database:
            database.executescript(f"BEGIN; {_SCHEMA}")
            if identity:
                log.warning("rebuilding %s from the copies beside it; tasks run on", path)
            _fill(database, identity or Identity(str(uuid.uuid4())))


def _fill(database: sqlite3.Connection, identity: Identity) -> None:
    database.execute(f"PRAGMA user_version = {FORMAT}")
    database.execute("INSERT INTO node VALUES (?, '', ?)", (identity.id, b"null"))
    database.executemany("INSERT INTO meta VALUES (?, ?)", identity.meta.items())


def _was_a_node(data_dir: Path) -> bool:
    """Whether joining under a new id would strand anything."""
    signs = (
        "volumes/*",
        "named-volumes/*",
        "projects/*",
        "alloc/*",
        membership.FILE,
        IDENTITY_FILE,
    )
    return any(any(data_dir.glob(each)) for each in signs)


def _unknown_node(path: Path, fault: str) -> StartupError:
    return StartupError(
        f"{path} {fault}, and {IDENTITY_FILE} beside it does not name the node. To keep its "
        'volumes, find its id with `roost node status NAME`, write {"id": "ID"} to '
        f"{path.with_name(IDENTITY_FILE)} and start again; or give the node a new data folder"
    )
