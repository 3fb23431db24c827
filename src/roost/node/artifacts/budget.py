"""What one artifact may cost, and how its slow work stays off the agent's loop."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from roost.model.record import SECOND
from roost.node.artifacts import ArtifactError

T = TypeVar("T")

CHUNK_BYTES = 2**20


@dataclass(frozen=True)
class Limits:
    download_bytes: int = 10 * 2**30
    unpacked_bytes: int = 20 * 2**30
    entries: int = 100_000
    time_ns: int = 30 * 60 * SECOND


class Budget:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._unpacked_bytes = 0
        self._abandoned = threading.Event()

    def check_download(self, size_bytes: int) -> None:
        if size_bytes > (most := self.limits.download_bytes):
            raise ArtifactError(f"it is larger than the limit of {most:,} bytes")

    def check_entries(self, count: int) -> None:
        self.check_wanted()
        if count > (most := self.limits.entries):
            raise ArtifactError(f"it holds more than the limit of {most:,} files and folders")

    def spend_unpacked(self, size_bytes: int) -> None:
        self.check_wanted()
        self._unpacked_bytes += size_bytes
        if self._unpacked_bytes > (most := self.limits.unpacked_bytes):
            raise ArtifactError(f"it unpacks to more than the limit of {most:,} bytes")

    def check_wanted(self) -> None:
        """Work on a thread calls this often, since nothing else can stop it."""
        if self._abandoned.is_set():
            raise ArtifactError("it is no longer wanted")

    async def on_thread(self, work: Callable[[], T]) -> T:
        """If cancelled, it still waits for the thread, so that nothing is written afterwards."""
        running = asyncio.get_running_loop().run_in_executor(None, work)
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            self._abandoned.set()
            with suppress(Exception):
                await running
            raise
