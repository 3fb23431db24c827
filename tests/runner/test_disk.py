import pytest
from msgspec.structs import replace

from roost.model.job import EphemeralDisk
from roost.model.record import MINUTE, SECOND
from roost.runner import allocation, disk
from roost.runner.disk import MEGABYTE, Disk, DiskFacts, Space, Usage
from tests.runner.bench import assignment, job, with_group


def space(megabytes):
    return Space(int(megabytes * MEGABYTE), int(megabytes > 0))


def with_free(megabytes, inodes=1000, total=1000):
    return Disk(Space(total * MEGABYTE, 1000), Space(megabytes * MEGABYTE, inodes))


def live(id, used=0, size=100, slot=0, sticky=False):
    spec = with_group(
        job("main", "side"), ephemeral_disk=EphemeralDisk(size_mb=size, sticky=sticky)
    )
    record = allocation.received(replace(assignment(id), slot=slot), spec, 1)
    return record, Usage(space(used), largest_task="side")


def ended(id, at, used=0, logs=0, sticky=0, slot=0):
    record, usage = live(id, used, slot=slot, sticky=bool(sticky))
    tasks = {
        name: replace(each, phase="dead", state=replace(each.state, finished_ns=at))
        for name, each in record.tasks.items()
    }
    return replace(record, tasks=tasks, runs=1), replace(
        usage, logs=space(logs), sticky=space(sticky)
    )


def given_up(found, allocations, spare_logs=True):
    parts = disk.parts_to_give_up(found, allocations, spare_logs)
    return [f"{record.id}'s {part}" for record, part in parts]


@pytest.mark.parametrize(
    ("found", "was", "expected"),
    [
        (with_free(51), False, False),
        (with_free(49), False, True),
        (with_free(99), True, True),
        (with_free(101), True, False),
        (with_free(900, inodes=49), False, True),
        (with_free(3000, total=2**21), True, False),  # 0.15% of a large disk is plenty.
        (Disk(Space(2**30, 0), Space(2**29, 0)), False, False),  # Btrfs counts no inodes.
    ],
)
def test_pressure_begins_at_the_floor_and_ends_at_twice_that(found, was, expected):
    assert disk.is_under_pressure(found, was) == expected


def test_only_what_is_written_beyond_a_reservation_shrinks_the_offer():
    allocations = [live("within", 60), live("beyond", 150), ended("over", 1, 30)]
    assert disk.offered_mb(with_free(1000 - 240), allocations) == 1000 - 50


def test_the_oldest_ended_files_go_and_no_more_than_needed():
    allocations = [ended("c", 3, 40), live("runs", 100), ended("a", 1, 40), ended("b", 2, 40)]
    assert given_up(with_free(80), allocations) == ["a's files", "b's files"]
    assert given_up(with_free(150), allocations) == []


def test_room_is_made_for_a_reservation_before_it_is_written():
    assert given_up(with_free(600), [ended("a", 1, 400), live("new", size=700)]) == ["a's files"]


def test_logs_go_after_files_and_small_ones_only_after_long_or_for_inodes():
    allocations = [ended("a", 1, logs=20), ended("b", 2, 20, logs=0.1)]
    assert given_up(with_free(0), allocations) == ["b's files", "a's logs"]
    assert given_up(with_free(0), allocations, spare_logs=False)[-1] == "b's logs"
    assert given_up(with_free(900, 0), allocations)[-1] == "b's logs"


def test_a_sticky_disk_goes_only_if_that_ends_the_pressure():
    allocations = [ended(id, at, sticky=40, slot=at) for at, id in enumerate("abc")]
    assert disk.sticky_disks_to_give_up(with_free(30), allocations) == ["a", "b"]
    assert disk.sticky_disks_to_give_up(with_free(10), allocations[:2]) == []


def test_a_sticky_disk_that_an_heir_waits_for_never_goes():
    allocations = [ended("a", 1, sticky=500), live("heir", sticky=True)]
    assert disk.sticky_disks_to_give_up(with_free(0), allocations) == []


def test_the_task_that_outgrows_the_reservation_is_named_once_for_each_doubling():
    noted = {}
    rounds = [list(disk.overruns([live("a", used)], noted)) for used in (99, 120, 200, 240)]
    assert list(map(len, rounds)) == [0, 1, 0, 1]
    assert rounds[1][0].tasks == ("side",)
    assert "120 MB, more than its ephemeral_disk of 100 MB" in rounds[1][0].message


def test_pressure_says_what_it_waits_for_and_who_is_at_fault():
    text = disk.describe_pressure(with_free(0), [live("a", 120), live("hog", 800)])
    assert "100 MB free; the allocation hog uses 800 MB" in text
    assert "100 inodes free" in disk.describe_pressure(with_free(900, 0), [])


@pytest.mark.parametrize(
    ("free", "pressure", "age_ns", "expected"),
    [
        (499, "", 60 * MINUTE, False),
        (480, "", MINUTE, False),
        (480, "", 10 * MINUTE, True),
        (400, "", SECOND, False),
        (400, "", 10 * SECOND, True),
        (40, "full", 0, True),
    ],
)
def test_a_small_change_waits_longer_to_be_told(free, pressure, age_ns, expected):
    told = DiskFacts(with_free(500), 500, "")
    assert DiskFacts(with_free(free), free, pressure).is_news(told, age_ns) == expected
