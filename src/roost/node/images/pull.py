"""One attempt to bring an image into the store, on behalf of all who wait for it."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Iterator, MutableMapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import msgspec

from roost.node.images.bases import base_id, base_length, copy_base
from roost.node.images.built import Built
from roost.node.images.folder import Description, Pointer, StoreFolder, remove
from roost.node.images.image import read_config
from roost.node.images.logins import find_login
from roost.node.images.manifests import (
    Manifest,
    Platform,
    choose_platform,
    hex_of,
    read_configuration,
)
from roost.node.images.names import Name, is_insecure
from roost.node.images.request import ImageError, ImageRequest, LoginRefused, OnProgress, Progress
from roost.node.images.sources import Archive, Found, Registry
from roost.node.images.tools import ToolFailed, run_tool
from roost.node.images.unpack import unpack

Source = Registry | Archive | Built

_PROGRESS_EVERY_S = 0.5
_T = TypeVar("_T")


@dataclass(frozen=True)
class PullContext:
    folder: StoreFolder
    insecure_registries: Sequence[str]
    auth_files: Sequence[Path]
    turns: MutableMapping[str, asyncio.Lock]
    """By image id, so that pulls of one image under several names unpack it once."""
    recent: MutableMapping[Name, bytes] = field(default_factory=dict)


class Pull:
    def __init__(
        self, request: ImageRequest, name: Name, platforms: Sequence[Platform], node: PullContext
    ) -> None:
        self._request, self._name, self._platforms, self._node = request, name, platforms, node
        self._folder = node.folder
        self._listeners: list[OnProgress] = []
        self._progress: Progress | None = None
        self.needs: set[str] = set()
        """The image and blobs that must not be collected under it. Empty until it is found."""

    @contextmanager
    def telling(self, listener: OnProgress | None) -> Iterator[None]:
        """One who joins late is told at once how far the pull has come."""
        if listener is None:
            yield
            return
        if self._progress:
            listener(self._progress)
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    async def run(self) -> Pointer:
        work = self._folder.new_work()
        try:
            source, found = await self._find(work)
            image_id = found.manifest.config.digest
            self.needs = {found.manifest_digest, *found.manifest.blobs}
            async with self._node.turns.setdefault(image_id, asyncio.Lock()):
                if description := self._folder.describe(image_id):
                    self._check_platform(description.platform)
                else:
                    await self._copy(source, found)
                    await self._shelve(source, found.manifest)
            return Pointer(image_id, found.digest)
        finally:
            await asyncio.to_thread(remove, work)

    async def _find(self, work: Path) -> tuple[Source, Found]:
        request, name = self._request, self._name
        if request.servers:
            built = Built(name, work, self._folder.blobs, request.servers)
            return built, await built.find(self._platforms)
        if request.archive:
            archive = Archive(name, work, request.archive)
            return archive, await archive.find(self._platforms)
        return await ask_registry(
            request, name, work, self._node, lambda registry: registry.find(self._platforms)
        )

    async def _copy(self, source: Source, found: Found) -> None:
        async def keep_telling() -> None:
            while True:
                await asyncio.sleep(_PROGRESS_EVERY_S)
                self._tell(self._measure(source, found.manifest))

        self._tell(self._measure(source, found.manifest))
        teller = asyncio.create_task(keep_telling())
        try:
            await source.copy(found)
        finally:
            teller.cancel()

    async def _shelve(self, source: Source, manifest: Manifest) -> None:
        files = [source.blobs / hex_of(digest) for digest in manifest.blobs]
        await _drop_if_damaged(files[:1])
        configuration = read_configuration(files[0].read_bytes())
        self._check_platform(configuration.platform)
        description = Description(
            configuration.platform, configuration.config or {}, manifest.blobs
        )
        read_config(description.config)

        self._tell(replace(self._measure(source, manifest), stage="unpacking"))
        layers, diff_ids, length = files[1:], configuration.rootfs.diff_ids or [], 0
        if isinstance(source, Built):
            others = (each.blobs[1:] for each in self._folder.descriptions())
            length = base_length(manifest.layers, others)
        if length:
            lower = Description(description.platform, {}, manifest.blobs[: length + 1])
            self.needs.add(base := base_id([*lower.blobs[1:], *diff_ids[:length]]))
            async with self._node.turns.setdefault(base, asyncio.Lock()):
                if not self._folder.describe(base):
                    await self._add(base, lower, layers[:length], diff_ids[:length], source.work)
            description = msgspec.structs.replace(description, base=base)
        id = manifest.config.digest
        await self._add(id, description, layers[length:], diff_ids[length:], source.work)

    async def _add(
        self, id: str, description: Description, layers: list[Path], diff_ids: list[str], work: Path
    ) -> None:
        work /= hex_of(id)
        (staged := work / "image").mkdir(parents=True)
        try:
            if description.base:
                await copy_base(self._folder.root_of(description.base), staged / "root")
            await unpack(layers, diff_ids, work, staged / "root")
        except ToolFailed:
            await _drop_if_damaged(layers)
            raise
        (staged / "image.json").write_bytes(msgspec.json.encode(description))
        await run_tool("sync", "-f", ".", folder=staged)
        self._folder.add(id, staged)

    def _check_platform(self, platform: Platform) -> None:
        """Builders often leave out the variant or get it wrong, so only an index's counts."""
        if platform.architecture and platform[:2] not in [each[:2] for each in self._platforms]:
            choose_platform([platform], self._platforms)

    def _measure(self, source: Source, manifest: Manifest) -> Progress:
        sizes = {layer.digest: layer.size for layer in manifest.layers}
        done = [size for digest, size in sizes.items() if (source.blobs / hex_of(digest)).exists()]
        arrived, total = sum(done), sum(sizes.values())
        for partial in source.work.glob("incoming/*-put-blob*"):
            with suppress(FileNotFoundError):
                arrived += partial.stat().st_size
        name = self._request.name
        return Progress(name, source.stage, len(done), len(sizes), min(arrived, total), total)

    def _tell(self, progress: Progress) -> None:
        if progress != self._progress:
            self._progress = progress
            for listener in tuple(self._listeners):
                listener(progress)


async def ask_registry(
    request: ImageRequest,
    name: Name,
    work: Path,
    node: PullContext,
    ask: Callable[[Registry], Awaitable[_T]],
) -> tuple[Registry, _T]:
    """With the job's login, or else the node's. Returns the registry as it admitted the node."""
    insecure = is_insecure(name.registry, node.insecure_registries)
    blobs = node.folder.blobs
    registry = Registry(name, work, blobs, insecure, request.login, "the job's", node.recent)
    if request.login is None:
        try:
            login = await find_login(name, node.auth_files)
        except ImageError:
            if not request.auth_soft_fail:
                raise
            login = None
        if login:
            as_node = replace(registry, login=login, whose_login="the node's")
            try:
                return as_node, await ask(as_node)
            except LoginRefused:
                if not request.auth_soft_fail:
                    raise
    return registry, await ask(registry)


async def _drop_if_damaged(blobs: Sequence[Path]) -> None:
    """skopeo trusts a blob that it finds on the disk, so a damaged one would fail every pull."""

    def is_damaged(blob: Path) -> bool:
        with blob.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() != blob.name

    damaged = [blob for blob in set(blobs) if await asyncio.to_thread(is_damaged, blob)]
    for blob in damaged:
        blob.unlink(missing_ok=True)
    if damaged:
        raise ImageError(
            "part of it was damaged on this node's disk, and is dropped", transient=True
        )
