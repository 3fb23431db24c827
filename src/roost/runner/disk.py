"""What a node does as its disk fills, in bytes or in inodes.

Below the *floor* it is under pressure, and takes no new work until twice that is free. Well before
that it gives up ended allocations' files, then their logs, and then unused images. A few recent
logs are spared, for they tell why a task failed. Those, and last of all sticky disks, go only when
pressure has lasted, and a sticky disk only if that can end it.
"""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import Literal, TypeVar

from roost.model.record import MINUTE, SECOND, Record
from roost.runner.events import Note
from roost.runner.records import AllocationRecord

MEGABYTE = 2**20
PATIENCE_NS = MINUTE
"""How long pressure lasts before anything that cannot be had again is given up."""

Part = Literal["files", "logs", "sticky"]  # Of what an allocation keeps; the fields of Usage.
T = TypeVar("T")


class Space(Record, frozen=True):
    bytes: int = 0
    inodes: int = 0

    def __add__(self, other: "Space") -> "Space":
        return Space(self.bytes + other.bytes, self.inodes + other.inodes)

    def times(self, factor: int) -> "Space":
        return Space(self.bytes * factor, self.inodes * factor)

    def covers(self, other: "Space") -> bool:
        return self.bytes >= other.bytes and self.inodes >= other.inodes


class Disk(Record, frozen=True):
    total: Space
    free: Space

    @property
    def floor(self) -> Space:
        return Space(min(self.total.bytes // 20, 2**30), min(self.total.inodes // 20, 10_000))

    @property
    def relief(self) -> Space:
        return self.floor.times(2)


class Usage(Record, frozen=True):
    """Of one allocation's files."""

    files: Space = Space()
    logs: Space = Space()
    sticky: Space = Space()  # What an heir would take. Without a sticky disk, it is nothing.
    largest_task: str = ""  # Empty if the folder that the tasks share is larger than any.

    @property
    def bytes(self) -> int:
        return self.files.bytes + self.logs.bytes + self.sticky.bytes


Measured = Collection[tuple[AllocationRecord, Usage]]


class DiskFacts(Record, frozen=True):
    """What the node tells the server."""

    disk: Disk
    offered_mb: int
    pressure: str

    def is_news(self, told: "DiskFacts", age_ns: int) -> bool:
        """Each telling is a commit, so a small change waits longer than a large one."""
        if bool(self.pressure) != bool(told.pressure):
            return True
        figures = (
            (self.offered_mb * MEGABYTE, told.offered_mb * MEGABYTE),
            (self.disk.free.bytes, told.disk.free.bytes),
        )
        change = max(abs(new - old) / max(old, self.disk.floor.bytes, 1) for new, old in figures)
        if change >= 0.1 or self.pressure != told.pressure:
            return age_ns >= 10 * SECOND
        return change >= 0.01 and age_ns >= 10 * MINUTE


def offered_mb(disk: Disk, allocations: Measured) -> int:
    """What a task has written within its reservation is counted by that reservation alone."""
    own = (
        usage.bytes - max(0, usage.sticky.bytes - _reserved(record))
        if record.has_ended
        else min(usage.bytes, _reserved(record))
        for record, usage in allocations
    )
    return min(disk.free.bytes + sum(own), disk.total.bytes) // MEGABYTE


def is_under_pressure(disk: Disk, was: bool) -> bool:
    return not disk.free.covers(disk.relief if was else disk.floor)


def describe_pressure(disk: Disk, allocations: Measured) -> str:
    relief = disk.relief
    wanted = _mb(relief.bytes) if disk.free.bytes < relief.bytes else f"{relief.inodes:,} inodes"
    text = f"it takes no new work until its disk has {wanted} free"
    if over := [each for each in allocations if _has_outgrown(*each)]:
        record, usage = max(over, key=lambda each: each[1].bytes - _reserved(each[0]))
        text += (
            f"; the allocation {record.id[:8]} uses {_mb(usage.bytes)}, "
            f"with an ephemeral_disk of {_mb(_reserved(record))}"
        )
    return text


def goal(disk: Disk, allocations: Measured) -> Space:
    """With less free, it makes room: enough for any one allocation to fill its reservation."""
    unwritten = (_reserved(r) - usage.bytes for r, usage in allocations if not r.has_ended)
    roomy = disk.floor.times(3)
    return Space(max(roomy.bytes, disk.floor.bytes + max(unwritten, default=0)), roomy.inodes)


def parts_to_give_up(
    disk: Disk, allocations: Measured, spare_logs: bool
) -> list[tuple[AllocationRecord, Part]]:
    ended = _ended(allocations)
    logs: list[tuple[tuple[AllocationRecord, Part], Space]] = []
    has_inodes = disk.free.inodes >= disk.relief.inodes
    allowance = disk.floor.bytes // 20 if spare_logs and has_inodes else 0
    for record, usage in reversed(ended):
        if usage.logs.bytes < allowance:
            allowance -= usage.logs.bytes
        else:
            logs.append(((record, "logs"), usage.logs))
    candidates = chain((((r, "files"), usage.files) for r, usage in ended), reversed(logs))
    return _until_met(disk.free, goal(disk, allocations), candidates)[0]


def sticky_disks_to_give_up(disk: Disk, allocations: Measured) -> list[str]:
    """None if even all would not end the pressure, and none that an heir is about to take."""
    awaited = {
        record.slot
        for record, _ in allocations
        if not record.has_ended and not all(task.state.started_ns for task in record.tasks.values())
    }
    candidates = [
        (record.id, usage.sticky)
        for record, usage in _ended(allocations)
        if record.has_sticky_disk and record.slot not in awaited
    ]
    ids, is_met = _until_met(disk.free, disk.relief, candidates)
    return ids if is_met else []


def overruns(allocations: Measured, noted: dict[str, int]) -> Iterator[Note]:
    """Names each that has outgrown its reservation, and again whenever its size has doubled.

    `noted` has the sizes that were named, and is kept up to date.
    """
    over = [each for each in allocations if _has_outgrown(*each)]
    for id in noted.keys() - {record.id for record, _ in over}:
        del noted[id]
    for record, usage in over:
        if usage.bytes >= 2 * noted.get(record.id, 0):
            noted[record.id] = usage.bytes
            tasks = (usage.largest_task,) if usage.largest_task in record.tasks else record.tasks
            message = (
                f"The allocation's files take {_mb(usage.bytes)}, more than its ephemeral_disk of "
                f"{_mb(_reserved(record))}; raise that size, or keep the data on a volume"
            )
            yield Note(record.id, tuple(tasks), "Disk Resources Exceeded", message, supersedes=True)


def _ended(allocations: Measured) -> list[tuple[AllocationRecord, Usage]]:
    """Oldest first."""
    ended = (each for each in allocations if each[0].has_ended)
    return sorted(ended, key=lambda each: max(t.state.finished_ns for t in each[0].tasks.values()))


def _until_met(
    free: Space, wanted: Space, candidates: Iterable[tuple[T, Space]]
) -> tuple[list[T], bool]:
    """The first that make up the lack, and whether they do."""
    chosen = []
    for each, size in candidates:
        if size.inodes and not free.covers(wanted):
            chosen.append(each)
            free += size
    return chosen, free.covers(wanted)


def _has_outgrown(record: AllocationRecord, usage: Usage) -> bool:
    return not record.has_ended and usage.bytes > _reserved(record)


def _reserved(record: AllocationRecord) -> int:
    return record.group.ephemeral_disk.size_mb * MEGABYTE


def _mb(amount: int) -> str:
    return f"{-(-amount // MEGABYTE):,} MB"
