"""Deletes the files of forgotten allocations, off the event loop."""

import asyncio
import logging

from roost.node.folders import AllocationFolders

log = logging.getLogger(__name__)


class Trash:
    def __init__(self, folders: AllocationFolders) -> None:
        self._folders = folders
        self._is_filled = asyncio.Event()

    def put(self, allocation_id: str) -> None:
        try:
            self._folders.discard(allocation_id)
        except OSError as error:
            log.warning("cannot delete the files of the allocation %s: %s", allocation_id, error)
        self._is_filled.set()

    async def keep_empty(self) -> None:
        while True:
            self._is_filled.clear()
            try:
                await asyncio.to_thread(self._folders.empty_trash)
            except (OSError, RecursionError) as error:
                log.warning("cannot delete the files of a forgotten allocation: %s", error)
            await self._is_filled.wait()
