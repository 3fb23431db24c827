"""The stored form of a batch: MessagePack, with named fields, under a format version.

A release reads every earlier format. A change that old rows cannot be read under (a renamed field,
a changed default) takes a new FORMAT_VERSION and a step in `migrations.py`.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw, msgpack

from roost.model.record import Stored
from roost.state.migrations import migrated
from roost.state.table import Key
from roost.state.tables import Batch, Tables

FORMAT_VERSION = 2
# The encoder holds the interpreter's lock, so a snapshot is encoded a few milliseconds at a time.
SNAPSHOT_PART_ROWS = 2000
_LARGE_ROWS_PER_PART = {"contents": 8}

_DECODE_ERRORS = (msgspec.DecodeError, RecursionError, UnicodeError)


class Unreadable(Exception):
    """Stored data that this release must not load. Its text completes "The journal ..."."""


class Unstorable(Exception):
    """A record holds a value that the format cannot: a bug, since input is checked at the door."""


class Replacement(NamedTuple):
    """A commit that replaces every row. It is in parts, so that it can be loaded in slices."""

    last_index: int
    parts: list[bytes]


class _Header(msgspec.Struct):
    format: int
    index: int = 0
    replacement: list[bytes] | None = None


class _Envelope(msgspec.Struct):
    format: int
    index: int
    put: dict[str, Raw]
    deleted: dict[str, list[Key]]


def encode(batch: Batch) -> bytes:
    put, deleted = {}, {}
    for name, rows in batch.rows.items():
        try:
            put[name] = Raw(msgpack.encode([row for row in rows.values() if row is not None]))
        except (OverflowError, RecursionError, TypeError, UnicodeError) as error:
            raise Unstorable(f"one of the {name} cannot be stored ({error})") from error
        if gone := [key for key, row in rows.items() if row is None]:
            deleted[name] = gone
    return msgpack.encode(_Envelope(FORMAT_VERSION, batch.last_index, put, deleted))


def encode_in_parts(batch: Batch) -> Iterator[bytes]:
    for name, rows in batch.rows.items():
        remaining, count = iter(rows.items()), _LARGE_ROWS_PER_PART.get(name, SNAPSHOT_PART_ROWS)
        while part := dict(islice(remaining, count)):
            yield encode(Batch(batch.last_index, {name: part}))


def encode_replacement(replacement: Replacement) -> bytes:
    return msgpack.encode(_Header(FORMAT_VERSION, *replacement))


def decode_replacement(data: bytes) -> Replacement | None:
    """None for an ordinary commit."""
    header = _header(data)
    return None if header.replacement is None else Replacement(header.index, header.replacement)


def decode(data: bytes, tables: Tables) -> Batch:
    _header(data)
    try:
        envelope = msgpack.decode(data, type=_Envelope)
        rows: dict[str, dict[Key, Stored | None]] = {}
        for name, raw in envelope.put.items():
            table = tables.by_name.get(name)
            if table is None:
                raise Unreadable(f'has records of a kind, "{name}", that a newer release wrote')
            current = migrated(name, raw, envelope.format)
            put = msgpack.decode(current, type=_list_of(table.row_type))
            rows[name] = {table.key_of(row): row for row in put}
            rows[name].update(dict.fromkeys(envelope.deleted.get(name, ())))
    except _DECODE_ERRORS as error:
        raise _garbled(error) from error
    return Batch(envelope.index, rows)


def _header(data: bytes) -> _Header:
    try:
        header = msgpack.decode(data, type=_Header)
    except _DECODE_ERRORS as error:
        raise _garbled(error) from error
    if header.format > FORMAT_VERSION:
        raise Unreadable(
            f"has records of format {header.format}, and this release reads up to {FORMAT_VERSION}"
        )
    return header


def _garbled(error: Exception) -> Unreadable:
    return Unreadable(f"has a record that cannot be read ({error})")


def _list_of(row_type: Any) -> Any:
    return list[row_type]
