"""Erases ended allocations' secrets: their `secrets` folders, and their traces in the store."""

import asyncio
import logging
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress

from roost.node.store.database import Store, StoreError
from roost.node.tasks.folders import AllocationFolders
from roost.node.tasks.trash import Trash
from roost.runner.records import AllocationRecord

log = logging.getLogger(__name__)

_PAUSE_S = 2.0  # Those that end together share one rewrite of the store.
_REST_PER_WORK = 10


class Eraser:
    def __init__(self, store: Store, folders: AllocationFolders, trash: Trash) -> None:
        self._store, self._folders, self._trash = store, folders, trash
        self._due: set[str] = set()
        self._wakened = asyncio.Event()

    def catch_up(self, records: Mapping[str, AllocationRecord]) -> None:
        """With all that ended under an earlier agent, or has no record."""
        found = self._folders.allocation_ids()
        self.erase(id for id in {*found, *records} if id not in records or records[id].has_ended)
        self._wakened.set()  # Those that it deleted may have left traces too.

    def erase(self, allocation_ids: Iterable[str]) -> None:
        for id in allocation_ids:
            self._trash.put_secrets(id)
            self._due.add(id)
            self._wakened.set()

    async def keep_up(self, records: Mapping[str, AllocationRecord]) -> None:
        complaint, work_s = "", 0.0
        try:
            while await self._wakened.wait():
                await asyncio.sleep(max(_PAUSE_S, work_s * _REST_PER_WORK))
                self._wakened.clear()
                due, self._due = self._due, set()
                for id in due:  # Again, for a template that was being written as it ended.
                    if id in records and records[id].has_ended:
                        self._trash.put_secrets(id)
                began_s = time.monotonic()
                try:
                    await asyncio.to_thread(self._store.erase_overwritten)
                    complaint = ""
                except StoreError as error:
                    if str(error) != complaint:
                        log.warning("cannot yet erase old records from the store: %s", error)
                    complaint = str(error)
                    self._wakened.set()
                work_s = time.monotonic() - began_s
        finally:
            if self._wakened.is_set():
                with suppress(StoreError):  # The next agent catches up.
                    self._store.erase_overwritten()
