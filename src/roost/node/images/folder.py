"""The store's folder.

    format              its version
    images/ID/          root/ and image.json; the folder's time is that of its last use
    blobs/sha256/HEX    layers as they were downloaded, for the next version to share
    names/KEY           the image that a name last led to
    holders/KEY         the image that an owner uses
    work/, trash/       what is not yet an image, and what no longer is

An image enters `images` by one rename, after it has reached the disk, and leaves by another. So
whatever is there is whole, and all that a crash leaves behind is in `work` or `trash`.
"""

import hashlib
import os
import subprocess
import threading
import uuid
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from roost.host.errors import StartupError
from roost.node.images.image import Image, read_config
from roost.node.images.manifests import Platform, hex_of

FORMAT = 1

_T = TypeVar("_T")


class Description(msgspec.Struct, frozen=True):
    platform: Platform
    config: dict[str, Any]
    blobs: list[str]  # The configuration, and then the layers.
    base: str = ""  # See bases.py.


class Pointer(msgspec.Struct, frozen=True, omit_defaults=True):
    id: str
    digest: str
    note: str = ""


class _Holder(msgspec.Struct, frozen=True):
    owner: str
    image: Pointer


class StoreFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder = folder.absolute()
        self.blobs = folder / "blobs" / "sha256"
        self._images, self._names = folder / "images", folder / "names"
        self._holders, self._work, self._trash = (
            folder / "holders",
            folder / "work",
            folder / "trash",
        )
        self._emptying = threading.Lock()

        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)  # Images hold setuid programs and devices.
        self._check_format()
        for each in (self.blobs, self._images, self._names, self._holders, self._work, self._trash):
            each.mkdir(parents=True, exist_ok=True)
        for leftover in self._work.iterdir():
            self._discard(leftover)
        holders = (_read(path, _Holder) for path in self._holders.iterdir())
        self.holders = {each.owner: each.image for each in holders if each}

    def describe(self, image_id: str) -> Description | None:
        return _read(self._images / hex_of(image_id) / "image.json", Description)

    def descriptions(self) -> list[Description]:
        return [*filter(None, (self.describe(id) for id, _ in _by_digest(self._images)))]

    def root_of(self, image_id: str) -> Path:
        return self._images / hex_of(image_id) / "root"

    def image(self, pointer: Pointer) -> Image | None:
        description = self.describe(pointer.id)
        if description is None:
            return None
        root = self.root_of(pointer.id)
        return Image(
            pointer.id, pointer.digest, root, read_config(description.config), pointer.note
        )

    def new_work(self) -> Path:
        folder = self._work / uuid.uuid4().hex
        folder.mkdir()
        return folder

    def add(self, image_id: str, staged: Path) -> None:
        place = self._images / hex_of(image_id)
        self._discard(place)  # Whatever is there has lost its description.
        staged.rename(place)

    def named(self, key: str) -> Pointer | None:
        pointer = _read(self._names / _file_name(key), Pointer)
        return pointer if pointer and self.describe(pointer.id) else None

    def name(self, key: str, pointer: Pointer) -> None:
        if self.named(key) != pointer:
            self._write(self._names / _file_name(key), pointer)

    def hold(self, owner: str, pointer: Pointer) -> Path:
        """Returns the file that says so, which is not synced yet."""
        path = self._holders / _file_name(owner)
        self._write(path, _Holder(owner, pointer))
        if previous := self.holders.get(owner):
            self.touch(previous.id)
        self.holders[owner] = pointer
        return path

    def release(self, owner: str) -> None:
        if pointer := self.holders.pop(owner, None):
            self.touch(pointer.id)
            (self._holders / _file_name(owner)).unlink(missing_ok=True)

    def touch(self, image_id: str) -> None:
        with suppress(OSError):
            os.utime(self._images / hex_of(image_id))

    def discard_unused(self, before: float, spared: Collection[str]) -> list[str]:
        """Takes out what nothing has used since `before`, and returns the ids of those images."""
        kept = {*spared, *(pointer.id for pointer in self.holders.values())}
        kept |= {each.base for each in map(self.describe, kept) if each}
        discarded = []
        for image_id, path in _by_digest(self._images):
            if image_id not in kept and path.stat().st_mtime <= before:
                self._discard(path)
                discarded.append(image_id)
            elif description := self.describe(image_id):
                kept.update(description.blobs)
        # A recent blob of no image is part of a pull that was cut short, and may be tried again.
        for digest, path in _by_digest(self.blobs):
            if digest not in kept and path.stat().st_mtime <= before:
                self._discard(path)
        for path in self._names.iterdir():
            pointer = _read(path, Pointer)
            if not (pointer and self.describe(pointer.id)):
                path.unlink()
        return discarded

    def empty_trash(self) -> None:
        """Slow, and safe on another thread."""
        with self._emptying:
            sync(self._images)  # Or a power cut could bring back an image with files missing.
            for path in self._trash.iterdir():
                remove(path)

    def _discard(self, path: Path) -> None:
        with suppress(FileNotFoundError):
            path.rename(self._trash / uuid.uuid4().hex)

    def _write(self, path: Path, record: object) -> None:
        draft = self._work / "record"
        draft.write_bytes(msgspec.json.encode(record))
        draft.replace(path)

    def _check_format(self) -> None:
        path = self.folder / "format"
        found = path.read_text().strip() if path.exists() else ""
        if not found:
            path.write_text(f"{FORMAT}\n")
        elif found != str(FORMAT):
            raise StartupError(
                f"the images in {self.folder} are in format {found}, and this Roost reads format "
                f"{FORMAT}; run a newer Roost"
            )


def remove(path: Path) -> None:
    """An image may nest its folders deeper than `shutil.rmtree` can recurse."""
    subprocess.run(["/bin/rm", "-rf", "--", path], env={}, stderr=subprocess.DEVNULL, check=False)


def sync(*paths: Path) -> None:
    for path in paths:
        with suppress(OSError):
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def _read(path: Path, kind: type[_T]) -> _T | None:
    """A record that a power cut left empty counts as never written."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def _by_digest(folder: Path) -> Iterator[tuple[str, Path]]:
    return ((f"sha256:{path.name}", path) for path in folder.iterdir())


def _file_name(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()
