"""A third source of images: the cluster's own servers, for what a deploy has built."""

import asyncio
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

import msgspec

from roost.node.images.manifests import Descriptor, Digest, Manifest, Platform, hex_of
from roost.node.images.names import Name
from roost.node.images.request import ImageError, Servers
from roost.node.images.sources import Found


class _Blob(msgspec.Struct, rename="pascal"):
    digest: Digest
    size: int


class _Image(msgspec.Struct, rename="pascal"):
    blobs: list[_Blob]


@dataclass(frozen=True)
class Built:
    stage: ClassVar[Literal["downloading"]] = "downloading"

    name: Name
    work: Path
    blobs: Path
    """The store's own, so only new layers travel."""
    servers: Servers

    async def find(self, acceptable: Sequence[Platform]) -> Found:
        if not (id := self.name.digest):
            raise ImageError("a built image is named by its digest")
        listed = msgspec.json.decode(await self.servers.read(f"/v1/image/{id}", 0), type=_Image)
        config, *layers = (Descriptor(each.digest, each.size) for each in listed.blobs)
        if config.digest != id:
            raise ImageError("the server named another image")
        return Found(id, Manifest(config, layers), id)

    async def copy(self, found: Found) -> None:
        (self.work / "incoming").mkdir()
        for blob in (found.manifest.config, *found.manifest.layers):
            if not (place := self.blobs / hex_of(blob.digest)).exists():
                (await self._download(blob)).rename(place)

    async def _download(self, blob: Descriptor) -> Path:
        draft, hashed = self.work / "incoming" / "next-put-blob", hashlib.sha256()
        path = f"/v1/image/{self.name.digest}/blob/{blob.digest}"

        def write(piece: bytes) -> None:
            hashed.update(piece)
            file.write(piece)

        with draft.open("wb") as file:
            while file.tell() < blob.size and (piece := await self.servers.read(path, file.tell())):
                await asyncio.to_thread(write, piece)
        if hashed.hexdigest() != hex_of(blob.digest):
            raise ImageError("the server sent a damaged layer", transient=True)
        return draft
