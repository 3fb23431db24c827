"""A pass reads the slots that have changed, however large its job is."""

import pytest

from roost.core.schedule import schedule_job
from roost.core.slices import at_once
from roost.core.step import WORK_PER_STEP
from tests.core.world import World, job

LARGE = 1200


def large(release=1, count=LARGE):
    return job(count=count, cpu=1, memory=10, release=release, Update={"MaxParallel": 100})


@pytest.fixture
def world():
    world = World()
    world.add_nodes("n1", "n2", cpu=LARGE, memory=10 * LARGE, disk=10**7)
    world.submit(large())
    return world


def make_healthy(world, allocations):
    world.report("running", *allocations, healthy=True)


def healthy(world):
    return world.deployment().groups["g"].healthy


def examined(world):
    """The allocations and empty slots that a pass looks at one by one."""
    return at_once(
        schedule_job(world.core.work, "default/web", "node-update", WORK_PER_STEP)
    ).examined


def test_each_report_is_counted_at_once(world):
    for number, each in enumerate(world.live()[:3], 1):
        make_healthy(world, [each])
        assert healthy(world) == number
    assert examined(world) == 0


def test_an_update_reads_only_those_that_it_has_room_for(world):
    make_healthy(world, world.live())
    world.submit(large(release=2))
    assert sum(each.desired == "stop" for each in world.state.allocations) == 100
    assert examined(world) == 0


def test_a_failure_is_all_that_is_read(world):
    make_healthy(world, world.live())
    world.report("failed", world.live()[7])
    assert examined(world) == 1


def test_slots_that_cannot_be_placed_are_tried_once_and_all_counted(world):
    world.scale(3 * LARGE)
    (blocked,) = [each for each in world.state.evaluations if each.status == "blocked"]
    assert (blocked.shortfalls["g"].queued, examined(world)) == (LARGE, 1)


def test_a_system_job_reads_no_node_on_which_it_runs_as_it_should():
    world = World()
    world.add_nodes(*(f"n{number}" for number in range(50)))
    world.submit(job(type="system", Update={"MaxParallel": 5}))
    make_healthy(world, world.live())
    world.submit(job(type="system", release=2, Update={"MaxParallel": 5}))
    assert sum(each.desired == "stop" for each in world.state.allocations) == 5
    assert examined(world) == 0


def test_a_lower_count_and_a_lost_node_are_acted_on_at_once(world):
    make_healthy(world, world.live()[:1])
    world.scale(LARGE - 1)
    assert len(world.live()) == LARGE - 1
    world.silence(world.live()[0].node_id)
    assert len({each.node_id for each in world.live()}) == 1


def test_a_large_job_that_is_blocked_takes_freed_room_at_once(world):
    world.scale(2 * LARGE + 1)
    stopped = world.live()[0]
    world.report("failed", stopped)
    assert len(world.live()) == 2 * LARGE


def test_a_large_job_is_updated_to_the_end(world):
    make_healthy(world, world.live())
    world.submit(large(release=2))
    for _ in range(LARGE // 100):
        world.report(
            "complete", *(a for a in world.state.allocations if a.desired == "stop" and not a.ended)
        )
        make_healthy(world, [each for each in world.live() if not each.health.verdict])
    assert (world.deployment().status, healthy(world)) == ("successful", LARGE)
    world.check_nothing_was_missed()
