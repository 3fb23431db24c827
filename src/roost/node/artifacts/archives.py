"""Reads an archive into a tree. The libraries only decode: none of them writes a file."""

import bz2
import gzip
import io
import itertools
import lzma
import os
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, cast

from roost.node.artifacts import ArtifactError
from roost.node.artifacts.budget import CHUNK_BYTES, Budget
from roost.node.artifacts.tree import (
    MAX_PATH_LENGTH,
    Entries,
    File,
    Folder,
    Symlink,
    Tree,
    steps_of,
)

_Opener = Callable[[Path, str], Any]

_COMPRESSIONS: dict[str, _Opener] = {"gz": gzip.open, "bz2": bz2.open, "xz": lzma.open}
_TARS: dict[str, _Opener] = {
    "tar": open,
    **{f"tar.{name}": opener for name, opener in _COMPRESSIONS.items()},
    "tgz": gzip.open,
    "tbz2": bz2.open,
    "txz": lzma.open,
}
_FORMATS = (*_TARS, "zip", *_COMPRESSIONS)
_UNSUPPORTED = ("tar.zst", "tzst", "zst")
_DAMAGE = (
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
    *(EOFError, ValueError, IndexError, OverflowError, RuntimeError),
)
_INDEX_BYTES, _INDEX_BYTES_PER_ENTRY = 32 * 2**20, 2048


def archive_format(file_name: str, option: str) -> str | None:
    """None for a download that is to stay as it is."""
    if option.lower() in ("false", "f", "0"):
        return None
    if option.lower() in ("", "true", "t", "1"):
        endings = (each for each in (*_FORMATS, *_UNSUPPORTED) if file_name.endswith(f".{each}"))
        if not (option := next(endings, "")):
            return None
    if option not in _FORMATS:
        raise ArtifactError(
            f"{option!r} archives are not supported; "
            f"set the option archive to false, or to one of {', '.join(_FORMATS)}"
        )
    return option


def unpack(archive: Path, format: str, file_name: str, budget: Budget) -> Entries:
    """Leaves the files' contents beside `archive`."""
    unpacker = _Unpacker(archive.parent, budget)
    try:
        with (_TARS | _COMPRESSIONS).get(format, open)(archive, "rb") as stream:
            if format in _TARS:
                unpacker.read_tar(_LimitedReader(stream, budget))
            elif format == "zip":
                unpacker.read_zip(_LimitedReader(stream, budget))
            else:
                unpacker.add_file(file_name.removesuffix(f".{format}"), stream, 0o644)
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno:  # The disk's fault, and not the archive's.
            raise
        raise ArtifactError(f"it is not a sound {format} archive") from None
    return unpacker.tree.entries


class _LimitedReader:
    """The libraries read an archive's headers into memory, however large those claim to be."""

    def __init__(self, stream: IO[bytes], budget: Budget) -> None:
        self.left_bytes = _INDEX_BYTES
        self._stream, self._budget = stream, budget
        self.seek, self.tell, self.seekable = stream.seek, stream.tell, stream.seekable

    def read(self, size: int = -1) -> bytes:
        self._budget.check_wanted()
        data = self._stream.read(size if 0 <= size <= self.left_bytes else self.left_bytes + 1)
        self.left_bytes -= len(data)
        if self.left_bytes < 0:
            raise ArtifactError("its headers are too large for an archive")
        return data


class _Unpacker:
    def __init__(self, folder: Path, budget: Budget) -> None:
        self.tree = Tree(budget)
        self._budget = budget
        self._contents = (folder / str(number) for number in itertools.count())

    def add_file(self, name: str, stream: IO[bytes], mode: int) -> None:
        content = next(self._contents)
        self.tree.add(name, File(content, mode))
        with content.open("xb") as file:
            while chunk := stream.read(CHUNK_BYTES):
                self._budget.spend_unpacked(len(chunk))
                file.write(chunk)

    def read_tar(self, stream: _LimitedReader) -> None:
        with tarfile.open(fileobj=cast(IO[bytes], stream), mode="r:") as archive:
            for member in archive:
                for_headers = stream.left_bytes + _INDEX_BYTES_PER_ENTRY
                stream.left_bytes += member.size
                self._add_tar_member(archive, member)
                stream.left_bytes = for_headers
        while stream.read(CHUNK_BYTES):  # A compressed stream is only verified at its end.
            pass

    def read_zip(self, stream: _LimitedReader) -> None:
        with zipfile.ZipFile(cast(IO[bytes], stream)) as archive:
            for member in archive.infolist():
                stream.left_bytes = _INDEX_BYTES + member.compress_size
                self._add_zip_member(archive, member)

    def _add_tar_member(self, archive: tarfile.TarFile, member: tarfile.TarInfo) -> None:
        if member.isdir():
            self.tree.add(member.name, Folder(member.mode))
        elif member.issym():
            self.tree.add(member.name, Symlink(member.linkname))
        elif member.islnk():
            self._add_hard_link(member.name, member.linkname)
        elif member.isreg():
            self.add_file(member.name, archive.extractfile(member) or io.BytesIO(), member.mode)
        else:
            raise _special(member.name)

    def _add_hard_link(self, name: str, target: str) -> None:
        if not isinstance(original := self.tree.entries.get(steps_of(target)), File):
            raise ArtifactError(f"the hard link {name!r} leads to no file in the archive")
        content = next(self._contents)
        self.tree.add(name, File(content, original.mode))
        content.hardlink_to(original.content)

    def _add_zip_member(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> None:
        name, mode = member.filename, member.external_attr >> 16
        # The library expands other methods without any bound.
        plain = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if not plain or member.flag_bits & 1:
            raise ArtifactError(f"{name!r} is encrypted, or compressed other than with deflate")
        if member.is_dir() or stat.S_ISDIR(mode):
            self.tree.add(name, Folder(stat.S_IMODE(mode) or 0o755))
            return
        with archive.open(member) as stream:
            if stat.S_ISLNK(mode):
                self.tree.add(name, Symlink(os.fsdecode(stream.read(MAX_PATH_LENGTH + 1))))
            elif stat.S_IFMT(mode) in (0, stat.S_IFREG):
                self.add_file(name, stream, stat.S_IMODE(mode) or 0o644)
            else:
                raise _special(name)


def _special(name: str) -> ArtifactError:
    return ArtifactError(f"{name!r} is a device, a pipe or another special file")
