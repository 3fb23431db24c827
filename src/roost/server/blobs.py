"""The files of built images on this server's disk: DATA_DIR/images/NAMESPACE/DIGEST.

A file gets its name once it is on the disk and has its digest. The methods block.
"""

import errno
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from roost.model.built_image import DIGEST, GRACE_NS, PIECE_BYTES
from roost.model.commands import Refused
from roost.model.problem import quoted
from roost.model.record import SECOND
from roost.model.units import format_bytes

RESERVE_BYTES = 2**30  # The journal shares the disk, and must never find it full.


class Blobs:
    def __init__(self, data_dir: Path) -> None:
        self._root = data_dir / "images"

    def size_of(self, namespace: str, digest: str, renews: bool = False) -> int | None:
        """None if it is missing. One that is renewed is kept for as long as a new one."""
        with suppress(FileNotFoundError):
            path = self._path(namespace, digest)
            if renews:
                os.utime(path)
            return path.stat().st_size
        return None

    def read(self, namespace: str, digest: str, offset: int = 0) -> bytes | None:
        """One piece."""
        with suppress(FileNotFoundError), self._path(namespace, digest).open("rb") as file:
            return os.pread(file.fileno(), PIECE_BYTES, offset)
        return None

    @contextmanager
    def writing(self, namespace: str, digest: str) -> Iterator[Callable[[bytes], None]]:
        """Yields what takes the bytes. An empty piece ends them. Raises Refused or OSError."""
        path, hashed = self._path(namespace, digest), hashlib.sha256()
        for folder in (self._root, path.parent):
            folder.mkdir(0o700, exist_ok=True)

        def write(piece: bytes) -> None:
            if shutil.disk_usage(self._root).free < RESERVE_BYTES + len(piece):
                left = format_bytes(RESERVE_BYTES)
                raise OSError(errno.ENOSPC, f"the server's disk would have under {left} left")
            hashed.update(piece)
            draft.write(piece)
            if piece:
                return
            if digest != f"sha256:{hashed.hexdigest()}":
                raise Refused(f"the bytes do not have the digest {digest}")
            draft.flush()
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                path.hardlink_to(draft.name)

        with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
            yield write

    def prune(self, listed: Container[tuple[str, str]]) -> None:
        """Deletes the old files whose namespace and digest are not listed."""
        before_s = time.time() - GRACE_NS / SECOND
        for path in self._root.glob("*/*"):
            with suppress(FileNotFoundError):
                is_listed = (path.parent.name, f"sha256:{path.name}") in listed
                if not is_listed and path.stat().st_mtime < before_s:
                    path.unlink()

    def _path(self, namespace: str, digest: str) -> Path:
        """The namespace is one that exists, so its name is plain."""
        if not DIGEST.fullmatch(digest):
            raise Refused(f"{quoted(digest)} is not sha256: and 64 hexadecimal digits")
        return self._root / namespace / digest.removeprefix("sha256:")
