"""Lays a project's files out on the node, and keeps the folders and files that containers write.

Those are in the stack's own volume, so they are moved and backed up like any other:

    files/STACK/PATH   the data, laid out as in the project
    seeds/DIGEST       for each bound path, what Roost itself put there

Data follows the project only while it holds exactly what Roost put there. The first difference
marks it as written, for good. Containers can plant links in it, so nothing here follows one.
"""

import errno
import os
import stat
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from msgspec import DecodeError, msgpack
from msgspec.structs import replace

from roost.model.binds import project_volume_name
from roost.model.content import Entry, Manifest, digest_of
from roost.model.record import SECOND, Record
from roost.model.volume import VolumeLease
from roost.node.tasks.folders import made_folders, make_folder, one_name, opened_folder

Owner = tuple[int, int] | None

_CHANGING = threading.RLock()  # Tasks that share a folder start on threads of their own.
_BLOCK_BYTES = 2**20


class _Seen(NamedTuple):
    """Without the owner and the mode: many images set those at each start, and write nothing."""

    path: bytes
    kind: str
    size: int = 0
    modified_ns: int = 0


class _Seed(Record, frozen=True):
    content: str = ""
    seen: frozenset[_Seen] = frozenset()
    is_whole: bool = True  # If not, an update was cut short, and `seen` has the old and the new.
    mount_points: frozenset[bytes] = frozenset()
    is_written: bool = False
    is_bare: bool = False  # It was made to hold other bound paths, and no container has had it.

    def part(self, inner: bytes) -> "_Seed":
        """What it says of a path inside it."""

        def within(path: bytes) -> bool:
            return (path + b"/").startswith(inner + b"/")

        cut = len(inner) + 1
        return _Seed(
            seen=frozenset(e._replace(path=e.path[cut:]) for e in self.seen if within(e.path)),
            is_whole=self.is_whole,
            mount_points=frozenset(each[cut:] for each in self.mount_points if within(each)),
        )


class ProjectData:
    """One bound path. `source` is the stack's name, and then the path in its project."""

    def __init__(self, home: Path, source: str) -> None:
        self._source, self._home = source, home
        *self._above, self._name = map(one_name, source.split("/"))
        self._holders = ["/".join(self._above[:n]) for n in range(len(self._above), 0, -1)]
        self.path = self._home / "files" / source

    @classmethod
    def leased(cls, leases: Iterable[VolumeLease], source: str) -> "ProjectData":
        homes = {each.request: each.path for each in leases}
        return cls(Path(homes[project_volume_name(source)]), source)

    def is_written(self) -> bool:
        with _CHANGING:
            if not os.path.lexists(self.path):
                return False
            seed = self._seed()
            if not (seed.is_written or seed.is_bare) and self._differs(seed):
                self._save(seed := replace(seed, is_written=True))
            return seed.is_written

    def lacks(self, content: str) -> bool:
        """Whether `follow` would lay that content out."""
        with _CHANGING:
            if not os.path.lexists(self.path):
                return True
            seed = self._seed()
            return not (seed.content == content and seed.is_whole) and not self.is_written()

    def follow(self, content: str, manifest: Manifest, data: BinaryIO, owner: Owner) -> None:
        with _CHANGING, self._parent() as parent:
            if not self.lacks(content):
                return
            old = self._seed() if os.path.lexists(self.path) else _Seed()
            # In the past, so that a write in the same tick of the kernel's clock shows.
            stamp_ns = (time.time_ns() // SECOND - 1) * SECOND
            stamp_ns = max([stamp_ns, *(each.modified_ns + SECOND for each in old.seen)])
            new = frozenset(_as_laid_out(each, stamp_ns) for each in manifest.entries)
            self._save(replace(old, seen=old.seen | new, is_whole=False))
            tree = Tree(parent, self._name, self._home / "seeds", old.seen)
            tree.remove_all_but({(each.path, each.kind) for each in manifest.entries})
            tree.lay_out(manifest, data, owner, stamp_ns)
            self._save(_Seed(content, new, mount_points=old.mount_points))

    def lend(self, subpath: str, mount_points: Iterable[Path], owner: Owner) -> Path:
        """What to mount: a new folder, if nothing is there. The keeper refuses a link on the way.

        The runtime makes `mount_points` in it, empty, for other mounts. That is no write.
        """
        paths = [Path(subpath), *(subpath / each for each in mount_points)]
        made = {bytes(each) for path in paths for each in (path, *path.parents) if each.parts}
        with _CHANGING:
            seed = self._seed()
            if seed.is_bare or not made <= seed.mount_points:
                self._save(replace(seed, mount_points=seed.mount_points | made, is_bare=False))
        if not os.path.lexists(self.path / subpath):
            names = Path(self._source, subpath).parts
            with made_folders(self._home / "files", names, owner):
                pass
        return self.path / subpath

    def _differs(self, seed: _Seed) -> bool:
        count = 0
        with self._parent() as parent:
            try:
                for each in _walk(parent, os.fsencode(self._name)):
                    if each in seed.seen:
                        count += 1
                    elif each.size or each.path not in seed.mount_points:
                        return True
            except (FileNotFoundError, NotADirectoryError, RecursionError):
                return True  # A container is at work in it.
        return seed.is_whole and count < len(seed.seen)

    @contextmanager
    def _parent(self) -> Iterator[int]:
        for folder in (self._home / "seeds", self._home / "files"):
            make_folder(folder, 0o700)
        for holder in self._holders:
            if not os.path.lexists(self._home / "files" / holder):
                self._save(_Seed(is_bare=True), holder)
        with made_folders(self._home / "files", self._above, None) as parent:
            yield parent

    def _seed(self) -> _Seed:
        """Its own, or else of the nearest that it lies in. What none lists counts as written."""
        for source in (self._source, *self._holders):
            with suppress(FileNotFoundError, DecodeError):
                seed = msgpack.decode(self._record(source).read_bytes(), type=_Seed)
                inner = self._source[len(source) + 1 :]
                return seed.part(os.fsencode(inner)) if inner else seed
        return _Seed()

    def _record(self, source: str) -> Path:
        return self._home / "seeds" / digest_of(source.encode())

    def _save(self, seed: _Seed, source: str = "") -> None:
        record = self._record(source or self._source)
        draft = record.with_suffix(".new")
        with draft.open("wb") as file:
            file.write(msgpack.encode(seed))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(record)


def unwritten(leases: Sequence[VolumeLease], sources: Iterable[str]) -> tuple[str, ...]:
    """Data that cannot be looked at counts as written."""
    found = set()
    for source in sources:
        with suppress(OSError, ValueError):
            if not ProjectData.leased(leases, source).is_written():
                found.add(source)
    return tuple(sorted(found))


class Tree(NamedTuple):
    """The file or folder `name` in `parent`. Of what is there, it changes only what is `ours`."""

    parent: int
    name: str
    scratch: Path  # On the same file system, and out of containers' reach.
    ours: frozenset[_Seen] = frozenset()

    def remove_all_but(self, wanted: set[tuple[bytes, str]]) -> None:
        for old in sorted(self.ours, reverse=True):
            if (old.path, old.kind) not in wanted:
                with suppress(OSError), self._place(old.path) as (folder, name):
                    if _look(folder, name, old.path) == old:
                        (os.rmdir if old.kind == "folder" else os.unlink)(name, dir_fd=folder)

    def lay_out(self, manifest: Manifest, data: BinaryIO, owner: Owner, stamp_ns: int) -> None:
        draft = self.scratch / "draft"
        for entry in manifest.entries:
            with self._place(entry.path) as (folder, name):
                if entry.kind == "folder":
                    make_folder(os.fsdecode(name), 0o700, owner, folder)
                    with opened_folder(os.fsdecode(name), folder) as made:
                        os.fchmod(made, entry.mode & 0o1777)
                    continue
                _write(draft, entry, data, owner, stamp_ns)
                there = _look(folder, name, entry.path)
                if there is None or there in self.ours:
                    os.rename(draft, name, dst_dir_fd=folder)

    @contextmanager
    def _place(self, path: bytes) -> Iterator[tuple[int, bytes]]:
        *above, name = [os.fsencode(self.name), *filter(None, path.split(b"/"))]
        with ExitStack() as stack:
            folder = self.parent
            for each in above:
                folder = stack.enter_context(opened_folder(os.fsdecode(each), folder))
            yield folder, name


def _write(draft: Path, entry: Entry, data: BinaryIO, owner: Owner, stamp_ns: int) -> None:
    draft.unlink(missing_ok=True)
    if entry.kind == "link":
        draft.symlink_to(os.fsdecode(entry.detail))
    else:
        with draft.open("xb") as file:
            while left := entry.size - file.tell():
                if not file.write(data.read(min(left, _BLOCK_BYTES))):
                    raise OSError(errno.EIO, "its content is cut short", os.fsdecode(entry.path))
            file.flush()
            os.fsync(file.fileno())  # After a power cut, a short file would pass for a write.
        draft.chmod(entry.mode & 0o777)
    if owner:
        os.chown(draft, *owner, follow_symlinks=False)
    os.utime(draft, ns=(stamp_ns, stamp_ns), follow_symlinks=False)


def _as_laid_out(entry: Entry, stamp_ns: int) -> _Seen:
    if entry.kind == "folder":
        return _Seen(entry.path, "folder")
    size = len(entry.detail) if entry.kind == "link" else entry.size
    return _Seen(entry.path, entry.kind, size, stamp_ns)


def _look(folder: int, name: bytes, path: bytes) -> _Seen | None:
    try:
        status = os.lstat(name, dir_fd=folder)
    except FileNotFoundError:
        return None
    if stat.S_ISDIR(status.st_mode):
        return _Seen(path, "folder")
    kind = "link" if stat.S_ISLNK(status.st_mode) else "file"
    return _Seen(path, kind, status.st_size, status.st_mtime_ns)


def _walk(folder: int, name: bytes, path: bytes = b"") -> Iterator[_Seen]:
    if seen := _look(folder, name, path):
        yield seen
    if seen and seen.kind == "folder":
        with opened_folder(os.fsdecode(name), folder) as inner:
            for each in map(os.fsencode, os.listdir(inner)):  # noqa: PTH208 (A descriptor.)
                yield from _walk(inner, each, path + b"/" + each if path else each)
