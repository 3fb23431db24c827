"""The content of a project's files, as it is uploaded, stored and fetched.

A bound file or folder is a manifest, which lists its entries, and the chunks that its files' bytes
are cut into. Both are named by their SHA-256 digest. A job holds only the manifest's.
"""

import hashlib
from typing import Literal

from msgspec import DecodeError, msgpack

from roost.model.commands import Command
from roost.model.record import Record
from roost.model.variable import Variable

MAX_TREE_BYTES = 128 * 2**20  # Of one bound file or folder.
MAX_TREE_ENTRIES = 100_000
MAX_STORED_BYTES = 800 * 2**20  # Of a cluster. A restore is one commit, and SQLite's end at 1 GB.
CHUNK_BYTES = 512 * 2**10
LENGTH_BYTES = 4  # An upload is a manifest and then chunks, each after its length.


class Entry(Record, frozen=True, array_like=True):
    path: bytes  # From the top, which is the empty path.
    kind: Literal["folder", "file", "link"]
    mode: int = 0
    size: int = 0
    detail: bytes = b""  # A file's digest, or a link's target.


class Manifest(Record, frozen=True):
    salt: bytes  # So that whoever may read the job cannot test guesses at a file.
    entries: tuple[Entry, ...]  # Each after its folder.
    chunks: tuple[str, ...]  # Together they are the files' bytes, in the order of `entries`.


class Content(Variable, frozen=True, kw_only=True):
    """A manifest or a chunk. It is encrypted as a variable is, and its path is its digest."""

    chunks: tuple[str, ...] = ()  # Of a manifest.


class Upload(Record, frozen=True):
    digest: str
    sealed: bytes
    chunks: tuple[str, ...] = ()


class PutContent(Command, frozen=True):
    namespace: str
    key_id: str
    uploads: tuple[Upload, ...]


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def read_manifest(data: bytes) -> Manifest:
    """Raises ValueError, also for an entry that could lead out of the top."""
    try:
        manifest = msgpack.decode(data, type=Manifest)
    except DecodeError as error:
        raise ValueError(f"the manifest cannot be read: {error}") from None
    entries = manifest.entries
    if not entries or entries[0].path or entries[0].kind == "link":
        raise ValueError("the manifest must begin with its top, which is a file or a folder")
    kinds: dict[bytes, str] = {b"": entries[0].kind}
    for entry in entries[1:]:
        folder, _, name = entry.path.rpartition(b"/")
        is_name = name not in (b"", b".", b"..") and b"\0" not in name and entry.path[:1] != b"/"
        if not is_name or entry.path in kinds or kinds.get(folder) != "folder":
            raise ValueError(f"the manifest's entry {entry.path[:200]!r} is out of place")
        kinds[entry.path] = entry.kind
    sizes = [each.size for each in entries]
    if min(sizes) < 0 or sum(sizes) > MAX_TREE_BYTES or len(sizes) > MAX_TREE_ENTRIES:
        raise ValueError(
            f"the manifest is over the limit of {MAX_TREE_BYTES // 2**20} MiB"
            f" or {MAX_TREE_ENTRIES:,} files"
        )
    return manifest
