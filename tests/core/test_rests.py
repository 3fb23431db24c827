"""A large job's pass rereads all of it, so reports are dealt with in bunches."""

import pytest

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


def test_reports_of_a_large_job_share_one_pass_when_it_has_rested(world):
    for each in world.live()[:3]:
        make_healthy(world, [each])
    assert healthy(world) == 0
    world.wait("60ms")
    assert healthy(world) == 3


def test_the_first_report_after_a_rest_is_dealt_with_at_once(world):
    world.wait("60ms")
    make_healthy(world, world.live()[:1])
    assert healthy(world) == 1


def test_neither_an_operator_nor_a_lost_node_waits_for_a_rest(world):
    make_healthy(world, world.live()[:1])
    world.scale(LARGE - 1)
    assert len(world.live()) == LARGE - 1
    world.silence(world.live()[0].node_id)
    assert len({each.node_id for each in world.live()}) == 1


def test_the_sweep_takes_nothing_that_was_put_off_for_a_missed_wakeup(world):
    world.report("complete", world.live()[0])
    assert world.core.step((), world.now_ns, sweep=True).batch is None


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
        world.wait("1s")
        make_healthy(world, [each for each in world.live() if not each.health.verdict])
        world.wait("1s")
    assert (world.deployment().status, healthy(world)) == ("successful", LARGE)
    world.check_nothing_was_missed()
