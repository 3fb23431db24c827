"""Reads a file or a folder of a project into a manifest and chunks.

Chunks end at places that files' names decide, so an edit changes only those around it.
"""

import hashlib
import json
import os
import stat
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from zlib import crc32

from msgspec import msgpack

from roost.model.content import (
    CHUNK_BYTES,
    MAX_TREE_BYTES,
    MAX_TREE_ENTRIES,
    Entry,
    Manifest,
    digest_of,
)

_FILES_PER_CHUNK = 64
_MOST_COMPLAINTS = 10
_KINDS = {stat.S_IFSOCK: "a socket", stat.S_IFIFO: "a pipe"}


class CannotPack(Exception):
    """Its arguments are the complaints."""


@dataclass(frozen=True)
class Packed:
    entries: tuple[Entry, ...]
    manifest: bytes = field(repr=False)
    chunks: dict[str, bytes] = field(repr=False)

    @property
    def digest(self) -> str:
        return digest_of(self.manifest)

    def top_alone(self, salt: bytes) -> "Packed":
        """Of a folder."""
        return Packed(self.entries[:1], msgpack.encode(Manifest(salt, self.entries[:1], ())), {})


def pack(project: Path, source: str, salt: bytes, hollow: Collection[str] = ()) -> Packed:
    """Paths are from the project's folder. `hollow` ones are packed as empty mount points."""
    packer = _Packer(project.resolve(), source, hollow)
    top = Path(os.path.realpath(packer.project / source))
    if top.is_relative_to(packer.project):
        packer.add(top)
    else:
        packer.complain(source, "is a link that leads out of the project's folder")
    if packer.complaints:
        raise CannotPack(*packer.complaints[:_MOST_COMPLAINTS])
    packer.end_chunk()
    digests, entries = tuple(map(digest_of, packer.chunks)), tuple(packer.entries)
    manifest = msgpack.encode(Manifest(salt, entries, digests))
    return Packed(entries, manifest, dict(zip(digests, packer.chunks, strict=True)))


def named(source: str) -> str:
    """As a Compose file has it, and whole."""
    return json.dumps(source if source == "." else f"./{source}")


class _Packer:
    def __init__(self, project: Path, source: str, hollow: Collection[str]) -> None:
        self.project, self._source = project, source
        self._hollow = {Path(each) for each in hollow}
        self.entries: list[Entry] = []
        self.chunks: list[bytes] = []
        self.complaints: list[str] = []
        self._open, self._size = bytearray(), 0

    def complain(self, source: str | Path, complaint: str) -> None:
        self.complaints.append(f"{named(str(source))} {complaint}")

    def add(self, top: Path) -> None:
        ahead = [Path()]
        while ahead:
            inner = ahead.pop()
            try:
                names = self._add(top / inner, inner)
            except OSError as error:
                self.complain(self._source / inner, f"cannot be read: {error.strerror}")
            else:
                ahead += (inner / each for each in sorted(names, reverse=True))

    def end_chunk(self) -> None:
        if self._open:
            self.chunks.append(bytes(self._open))
            self._open.clear()

    def _add(self, file: Path, inner: Path) -> set[str]:
        """Returns the names in it."""
        source, path = self._source / inner, bytes(inner) if inner.parts else b""
        leads = {
            each.relative_to(source).parts[0] for each in self._hollow if source in each.parents
        }
        if source in self._hollow or (leads and not os.path.lexists(file)):
            self.entries.append(Entry(path, "file" if file.is_file() else "folder", 0o755))
            return leads
        status = file.lstat()
        mode = stat.S_IMODE(status.st_mode)
        self._check_limits(status.st_size if stat.S_ISREG(status.st_mode) else 0)
        if stat.S_ISDIR(status.st_mode):
            self.entries.append(Entry(path, "folder", mode))
            return leads | {each.name for each in file.iterdir()}
        if stat.S_ISREG(status.st_mode):
            self._add_file(path, mode, file.read_bytes())
        elif not stat.S_ISLNK(status.st_mode):
            kind = _KINDS.get(stat.S_IFMT(status.st_mode), "a device")
            self.complain(source, f"is {kind}, which cannot be sent to a node")
        elif Path(os.path.realpath(file)).is_relative_to(self.project):
            self.entries.append(Entry(path, "link", detail=bytes(file.readlink())))
        else:
            self.complain(source, "is a link that leads out of the project's folder")
        return set()

    def _add_file(self, path: bytes, mode: int, data: bytes) -> None:
        self.entries.append(Entry(path, "file", mode, len(data), hashlib.sha256(data).digest()))
        if len(self._open) + len(data) > CHUNK_BYTES:
            self.end_chunk()
        for start in range(0, len(data), CHUNK_BYTES):
            self._open += data[start : start + CHUNK_BYTES]
            if len(data) > CHUNK_BYTES or not crc32(path) % _FILES_PER_CHUNK:
                self.end_chunk()

    def _check_limits(self, size: int) -> None:
        self._size += size
        if self._size > MAX_TREE_BYTES or len(self.entries) >= MAX_TREE_ENTRIES:
            raise CannotPack(
                f"{named(self._source)} is over the limit of {MAX_TREE_BYTES // 2**20} MiB and"
                f" {MAX_TREE_ENTRIES:,} files for a bind of the project; put it in an image or a"
                " volume, or keep it on the node outside the project's folder"
            )
