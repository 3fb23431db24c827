"""Reads an allocation's files for an operator.

Tasks write there at any time, and the agent may be root. So the kernel never follows a path for us:
each name is opened in the folder before it, and links and `..` are worked out here. What is checked
is the thing that was opened, and only a plain file with a single name is ever opened for reading.
"""

import asyncio
import codecs
import os
import stat
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from roost.model.messages import (
    Accepted,
    Answer,
    Failure,
    FileInfo,
    Finished,
    ListFolder,
    LogChunk,
    ReadFile,
    StatFile,
)
from roost.model.problem import quoted

MAX_ENTRIES = 100_000
_MAX_LINKS = 40
_MAX_NAMES = 256  # Each holds a descriptor.
_CHUNK_BYTES = 256 * 1024
_SNIFF_BYTES = 512
_FOLLOW_S = 0.1
_CLOSED_FOLDERS = ("secrets", "private")


class OffLimits(Exception):
    """Its text finishes a sentence about a path."""


async def answer_about_files(
    root: Path, question: ListFolder | StatFile | ReadFile
) -> AsyncIterator[Answer]:
    path = question.path
    try:
        if isinstance(question, ReadFile):
            file = await asyncio.to_thread(open_file, root, path)
        elif isinstance(question, ListFolder):
            found = await asyncio.to_thread(list_folder, root, path)
        else:
            found = [await asyncio.to_thread(describe, root, path)]
    except FileNotFoundError:
        yield Failure(404, f"the allocation has no file {quoted(path)}")
        return
    except (OSError, OffLimits) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        yield Failure(400, f"cannot read {quoted(path)}: {cause}")
        return
    if isinstance(question, ReadFile):
        with file:
            yield Accepted()
            async for chunk in _chunks(file.fileno(), question):
                yield chunk
    else:
        yield Accepted()
        for each in found:
            yield each
    yield Finished()


def list_folder(root: Path, path: str) -> list[FileInfo]:
    found = []
    with _located(root, path) as handle, os.scandir(_path_of(handle)) as entries:
        for entry in islice(entries, MAX_ENTRIES):
            with suppress(FileNotFoundError):
                found.append(_info(entry.name, entry.stat(follow_symlinks=False)))
        if next(entries, None):
            raise OffLimits(f"it has over {MAX_ENTRIES:,} entries")
    return sorted(found, key=lambda each: each.name)


def describe(root: Path, path: str) -> FileInfo:
    with _located(root, path) as handle:
        found, is_text = os.fstat(handle), False
        if stat.S_ISREG(found.st_mode):
            with suppress(PermissionError, UnicodeError), _path_of(handle).open("rb") as file:
                start = codecs.getincrementaldecoder("utf-8")().decode(file.read(_SNIFF_BYTES))
                is_text = "\0" not in start
        return _info(PurePosixPath(path).name or root.name, found, is_text)


def open_file(root: Path, path: str) -> BinaryIO:
    with _located(root, path) as handle:
        mode = os.fstat(handle).st_mode
        if not stat.S_ISREG(mode):
            raise OffLimits("it is a folder" if stat.S_ISDIR(mode) else "it is no plain file")
        return _path_of(handle).open("rb", buffering=0)


@contextmanager
def _located(root: Path, path: str) -> Iterator[int]:
    """A descriptor that names the file without opening it, which a FIFO or device would notice."""
    if "\0" in path:
        raise OffLimits("it holds a null character")
    with ExitStack() as handles:

        def hold(name: Path | str, folder: int | None) -> int:
            handle = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=folder)
            handles.callback(os.close, handle)
            return handle

        trail, ahead, links = [("", hold(root, None))], deque(_names(path)), 0
        for _ in range(_MAX_NAMES):
            if not ahead:
                yield trail[-1][1]
                return
            name, folder = ahead.popleft(), trail[-1][1]
            if name == "..":
                if len(trail) == 1:
                    raise OffLimits("it leads out of the allocation's folder")
                trail.pop()
                continue
            if len(trail) == 2 and trail[1][0] != "alloc" and name.casefold() in _CLOSED_FOLDERS:
                raise OffLimits(f"a task's {name.casefold()} folder is for that task alone")
            handle = hold(name, folder)
            if not stat.S_ISLNK(os.fstat(handle).st_mode):
                _check_single_name(handle, name, folder)
                trail.append((name, handle))
                continue
            if (links := links + 1) > _MAX_LINKS:
                break
            target = os.readlink("", dir_fd=handle)
            if target.startswith("/"):
                if not Path(target).is_relative_to(root):
                    raise OffLimits("it leads out of the allocation's folder")
                target = str(Path(target).relative_to(root))
                del trail[1:]
            ahead.extendleft(reversed(_names(target)))
        raise OffLimits("it has too many folders or links")


def _check_single_name(handle: int, name: str, folder: int) -> None:
    """Its other name could be a secret's, or outside."""
    held = os.fstat(handle)
    if stat.S_ISREG(held.st_mode):
        # Looked up again, since a second name may have been removed just after it was opened.
        named = os.stat(name, dir_fd=folder, follow_symlinks=False)
        if not os.path.samestat(held, named):
            raise OffLimits("it was replaced just now; try again")
        if held.st_nlink != 1 or named.st_nlink != 1:
            raise OffLimits("it is a hard link, which could be to any file")


def _names(path: str) -> list[str]:
    return [name for name in path.split("/") if name not in ("", ".")]


def _path_of(handle: int) -> Path:
    return Path(f"/proc/self/fd/{handle}")


def _info(name: str, found: os.stat_result, is_text: bool = False) -> FileInfo:
    return FileInfo(
        name=os.fsencode(name).decode(errors="replace"),
        mode=found.st_mode,
        size_bytes=found.st_size,
        modified_ns=min(max(found.st_mtime_ns, 0), 2**63 - 1),  # A task can set any time.
        is_text=is_text,
    )


async def _chunks(file: int, question: ReadFile) -> AsyncIterator[LogChunk]:
    size, path = os.fstat(file).st_size, question.path
    skip = min(question.offset, size)
    offset = skip if question.origin == "start" else size - skip
    end = min(size, offset + question.limit) if question.limit else size
    while question.follow or offset < end:
        found = os.fstat(file)  # Before the read, so that no last line is lost.
        wanted = _CHUNK_BYTES if question.follow else min(_CHUNK_BYTES, end - offset)
        if data := await asyncio.to_thread(os.pread, file, wanted, offset):
            offset += len(data)
            yield LogChunk(path, offset, data)
        elif not question.follow:
            return
        elif not found.st_nlink:
            yield LogChunk(path, offset, b"", "file deleted")
            return
        elif found.st_size < offset:
            offset = 0
            yield LogChunk(path, offset, b"", "file truncated")
        else:
            await asyncio.sleep(_FOLLOW_S)
