"""Deletes allocations' files, off the event loop."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager

from roost.node.tasks.folders import AllocationFolders
from roost.runner.disk import Part
from roost.runner.records import AllocationRecord

log = logging.getLogger(__name__)

_PAUSE_S = 0.1  # What is put in meanwhile shares one round.


class Trash:
    def __init__(self, folders: AllocationFolders) -> None:
        self._folders = folders
        self._is_filled, self._is_empty = asyncio.Event(), asyncio.Event()

    def put(self, allocation_id: str) -> None:
        with self._filling(allocation_id):
            self._folders.discard(allocation_id)

    def put_secrets(self, allocation_id: str) -> None:
        with self._filling(allocation_id):
            self._folders.discard_secrets(allocation_id)

    async def put_part(self, record: AllocationRecord, part: Part) -> None:
        with self._filling(record.id):
            await asyncio.to_thread(self._folders.discard_part, record, part)

    async def emptied(self) -> None:
        """Returns once all that could be deleted is."""
        await self._is_empty.wait()

    async def keep_empty(self) -> None:
        while True:
            self._is_filled.clear()
            try:
                await asyncio.to_thread(self._folders.empty_trash)
            except (OSError, RecursionError) as error:
                log.warning("cannot delete the files of an ended allocation: %s", error)
            if not self._is_filled.is_set():
                self._is_empty.set()
            await asyncio.sleep(_PAUSE_S)
            await self._is_filled.wait()

    @contextmanager
    def _filling(self, allocation_id: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            log.warning("cannot delete the files of the allocation %s: %s", allocation_id, error)
        self._is_empty.clear()
        self._is_filled.set()
