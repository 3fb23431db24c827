"""Which of the node's images each task holds.

The store is opened at its first use, so a node that runs no container pays nothing for it.
"""

import asyncio
import logging
import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from roost.host.errors import StartupError
from roost.node.config import NodeConfig
from roost.runner.records import AllocationRecord

if TYPE_CHECKING:
    from roost.node.images import Image, ImageRequest, ImageStore, OnProgress

log = logging.getLogger(__name__)

KEEP_UNUSED_S = 3600.0


class ImageHolds:
    def __init__(self, config: NodeConfig, keep_unused_s: float = KEEP_UNUSED_S) -> None:
        self._config, self._keep_unused_s = config, keep_unused_s
        self._folder = config.data_dir.resolve() / "images"
        self._store: ImageStore | None = None
        self._opening = threading.Lock()  # Drivers ask from threads.
        self._has_let_go = asyncio.Event()

    @property
    def store(self) -> "ImageStore":
        """Raises StartupError."""
        from roost.node.images import ImageStore

        with self._opening:
            self._store = self._store or ImageStore(
                self._folder,
                insecure_registries=self._config.insecure_registries,
                keep_unused_s=self._keep_unused_s,
            )
            return self._store

    async def fetch(
        self, allocation_id: str, task: str, request: "ImageRequest", progress: "OnProgress"
    ) -> "Image":
        """Raises ImageError or StartupError."""
        return await self.store.fetch(request, progress, owner=_owner(allocation_id, task))

    def held(self, allocation_id: str, task: str) -> "Image | None":
        return self.store.held(_owner(allocation_id, task))

    def has(self, allocation_id: str, task: str) -> bool:
        return bool(self._digest_held(allocation_id, task))

    def with_digests(self, allocation: AllocationRecord) -> AllocationRecord:
        """Completes a record that was stored before records had their images' digests."""
        tasks = dict(allocation.tasks)
        for name, task in allocation.tasks.items():
            if task.image and not task.image.digest:
                image = replace(task.image, digest=self._digest_held(allocation.id, name))
                tasks[name] = replace(task, image=image)
        return replace(allocation, tasks=tasks)

    def _digest_held(self, allocation_id: str, task: str) -> str:
        try:
            image = self.held(allocation_id, task)
        except (OSError, StartupError):  # A new fetch mends that, or tells the task's owner.
            return ""
        return image.digest if image else ""

    def keep_only(self, allocation_ids: Iterable[str]) -> None:
        """Lets go of the images of every other allocation."""
        if not self._is_in_use:
            return
        kept = set(allocation_ids)
        try:
            for owner in self.store.owners():
                if owner.partition("/")[0] not in kept:
                    self.store.release(owner)
        except Exception:  # The next call tries again, and no task is the worse for it.
            log.exception("cannot let go of the images that no task needs")
        self._has_let_go.set()

    async def keep_tidy(self) -> None:
        """Collects at the start, and then only when an image may have been unused for long."""
        while True:
            await self.collect()
            await self._has_let_go.wait()
            self._has_let_go.clear()
            await asyncio.sleep(self._keep_unused_s * 1.01)  # The store has a clock of its own.

    def close(self) -> None:
        if self._store:
            self._store.close()

    @property
    def _is_in_use(self) -> bool:
        return self._store is not None or self._folder.exists()

    async def collect(self, at_once: bool = False) -> None:
        """Deletes the images that have long been unused, or `at_once` all that are."""
        try:
            if self._is_in_use:
                await self.store.collect(at_once)
        except Exception:  # The node carries on without the room.
            log.exception("cannot delete unused images")


def _owner(allocation_id: str, task: str) -> str:
    return f"{allocation_id}/{task}"
