"""Watches the data folder's disk, and makes room on it as `runner.disk` decides."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from roost.model.record import SECOND
from roost.node.store.reserve import adjust_reserve
from roost.node.tasks.folders import AllocationFolders
from roost.node.tasks.image_holds import ImageHolds
from roost.node.tasks.trash import Trash
from roost.node.volumes.disk_usage import measure, read_disk
from roost.runner import disk as policy
from roost.runner.disk import Disk, DiskFacts, Measured, Part, Space, Usage
from roost.runner.ended import StickyDiskDeleted
from roost.runner.events import Note
from roost.runner.records import AllocationRecord

log = logging.getLogger(__name__)

_LOOK_S = 1.0
_PAUSE_S = 0.1  # Allocations that come or end meanwhile share one look.
_SURVEY_S = 2.0
_MEASURE_S = 10.0
_REST_PER_WORK = 50  # Large trees are measured less often, at 2% of a core.
_IMAGES_NS = 30 * SECOND


class DiskWatch:
    def __init__(
        self,
        data_dir: Path,
        folders: AllocationFolders,
        trash: Trash,
        images: ImageHolds,
        records: Mapping[str, AllocationRecord],
        tell: Callable[[Note | StickyDiskDeleted], None],
    ) -> None:
        self._data_dir, self._folders, self._trash, self._images = data_dir, folders, trash, images
        self._records, self._tell = records, tell
        self._usages: dict[str, Usage] = {}
        self._settled: set[str] = set()  # Those that were measured after their end.
        self._noted: dict[str, int] = {}
        self._offered_mb: int | None = None  # From a moment when the usages were fresh.
        self._pressed_since_ns: int | None = None
        self._images_due_ns = 0
        self._wakened, self._stop = asyncio.Event(), threading.Event()
        self.facts = self._facts(read_disk(data_dir))
        """As the server is to know them."""

    def wake(self) -> None:
        """Call when an allocation comes or ends."""
        self._wakened.set()

    async def survey(self) -> None:
        """Call before the facts are first told. Very large trees are left for later."""
        with suppress(TimeoutError, OSError):
            async with asyncio.timeout(_SURVEY_S):
                await self._measure(lambda *_: True)
            self.facts = self._facts(read_disk(self._data_dir))

    async def keep_measuring(self) -> None:
        work_s = 0.0
        while True:
            await asyncio.sleep(max(_MEASURE_S, work_s * _REST_PER_WORK))
            began_s = time.monotonic()
            # An heir takes a sticky disk away, and so changes an ended allocation's size.
            await self._measure(lambda id, usage: id not in self._settled or usage.sticky.inodes)
            work_s = time.monotonic() - began_s
            with suppress(OSError):
                self._offered_mb = policy.offered_mb(read_disk(self._data_dir), self._measured)
            for note in policy.overruns(self._measured, self._noted):
                log.warning("allocation %s: %s", note.allocation_id[:8], note.message)
                self._tell(note)
            for record, usage in self._measured:
                if record.unlisted and record.has_ended and (usage.files + usage.logs).inodes:
                    await self._give_up(record, "files")  # Nobody can ask for these any more.
                    await self._give_up(record, "logs")
            self.wake()

    async def keep_room(self, changed: Callable[[], None]) -> None:
        changed_ns = time.monotonic_ns()
        while True:
            self._wakened.clear()
            with suppress(OSError):  # The folder may have been deleted.
                adjust_reserve(self._data_dir)
                facts, now_ns = self._facts(await self._make_room()), time.monotonic_ns()
                if facts.is_news(self.facts, now_ns - changed_ns):
                    self.facts, changed_ns = facts, now_ns
                    changed()
            await asyncio.sleep(_PAUSE_S)
            with suppress(TimeoutError):
                async with asyncio.timeout(_LOOK_S - _PAUSE_S):
                    await self._wakened.wait()

    def close(self) -> None:
        self._stop.set()

    @property
    def _measured(self) -> Measured:
        return [(each, self._usages.get(id, Usage())) for id, each in self._records.items()]

    async def _measure(self, is_due: Callable[[str, Usage], object]) -> None:
        due = [record for record, usage in self._measured if is_due(record.id, usage)]
        if due:
            self._usages |= await asyncio.to_thread(
                lambda: {each.id: measure(self._folders, each, self._stop) for each in due}
            )
        self._settled.update(each.id for each in due if each.has_ended)
        self._settled &= self._records.keys()
        self._usages = {id: each for id, each in self._usages.items() if id in self._records}

    async def _make_room(self) -> Disk:
        disk, now_ns = read_disk(self._data_dir), time.monotonic_ns()
        if disk.free.covers(policy.goal(disk, self._measured)):
            return disk
        await self._measure(lambda id, _: self._records[id].has_ended and id not in self._settled)
        since_ns = self._pressed_since_ns
        has_lasted = since_ns is not None and now_ns - since_ns >= policy.PATIENCE_NS
        disk = await self._after_trash()
        for each in policy.parts_to_give_up(disk, self._measured, spare_logs=not has_lasted):
            await self._give_up(*each)
        disk = await self._after_trash()
        is_short = not disk.free.covers(policy.goal(disk, self._measured))
        if is_short and now_ns >= self._images_due_ns:
            self._images_due_ns = now_ns + _IMAGES_NS
            await self._images.collect(at_once=True)
        if has_lasted and policy.sticky_disks_to_give_up(disk, self._measured):
            await self._measure(lambda id, _: self._records[id].has_ended)  # An heir may have come.
            for id in policy.sticky_disks_to_give_up(read_disk(self._data_dir), self._measured):
                self._give_up_sticky_disk(id)
        return await self._after_trash()

    async def _after_trash(self) -> Disk:
        await self._trash.emptied()
        return read_disk(self._data_dir)

    async def _give_up(self, record: AllocationRecord, part: Part) -> None:
        if usage := self._usages.get(record.id):
            log.info("deleting the %s of the ended allocation %s", part, record.id[:8])
            self._usages[record.id] = replace(usage, **{part: Space()})
            await self._trash.put_part(record, part)

    def _give_up_sticky_disk(self, id: str) -> None:
        """In one turn of the loop, so that no heir can come in between."""
        log.warning("deleting the sticky disk of the allocation %s, for want of room", id[:8])
        self._usages[id] = Usage()
        self._trash.put(id)
        self._tell(StickyDiskDeleted(id))

    def _facts(self, disk: Disk) -> DiskFacts:
        was_pressed, pressure = self._pressed_since_ns is not None, ""
        if policy.is_under_pressure(disk, was_pressed):
            pressure = policy.describe_pressure(disk, self._measured)
            if not was_pressed:
                self._pressed_since_ns = time.monotonic_ns()
                log.warning("this node is short of disk: %s", pressure)
        elif was_pressed:
            self._pressed_since_ns, self._offered_mb = None, None
            log.info("this node has room on its disk again, and takes new work")
        if (offered_mb := self._offered_mb) is None:
            offered_mb = policy.offered_mb(disk, self._measured)
        return DiskFacts(disk, offered_mb, pressure)
