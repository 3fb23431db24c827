"""A rollback needs no operator, and scaling neither puts it off nor is undone by it."""

import pytest

from roost.model import commands
from tests.core.world import ids, job, retry


def release(number, count=3, rollback=None, **update):
    update = {"AutoRevert": True} | update
    more = {"Rollback": rollback} if rollback else {}
    return job(count=count, release=number, Update=update, ReschedulePolicy=retry(), **more)


def running(world):
    return [world.state.group_of(each).tasks[0].env["RELEASE"] for each in world.live()]


@pytest.fixture
def bad(three):
    """Release 2 is under way, and is not healthy."""
    three.deploy(release(1))
    three.submit(release(2))
    three.settle(healthy=None)
    return three


def test_scaling_does_not_put_off_the_deadline(bad):
    for count in (4, 5, 6):
        bad.wait("3m")
        bad.scale(count)
        bad.settle(healthy=None)
    bad.wait("1m")
    bad.settle()
    assert running(bad) == ["1"] * 6


def test_a_replica_that_was_healthy_before_a_scale_is_no_progress_after_it(bad):
    bad.obey()
    bad.settle(healthy=None)
    bad.wait("9m")
    bad.scale(4)
    assert bad.deployment().groups["g"].healthy == 1
    bad.wait("1m")
    assert bad.version().reverts


def test_a_new_healthy_replica_is_progress_after_a_scale_too(bad):
    bad.scale(4)
    bad.wait("9m")
    bad.obey()
    bad.wait("9m")
    assert bad.deployment().status == "running"


def test_scaling_away_the_replicas_that_hold_a_release_up_completes_it(three):
    three.deploy(release(1, count=1))
    three.submit(release(2, count=2))
    three.settle(healthy=None)
    three.report("running", three.live()[0], healthy=True)
    three.wait("9m59s")
    three.scale(1)
    assert three.deployment().status == "successful"


@pytest.mark.parametrize("order", ["stop-first", "start-first"])
def test_scaling_does_not_restart_the_clock_by_which_a_node_reaches_its_verdict(three, order):
    three.deploy(release(1))
    three.submit(release(2, ProgressDeadline=0, Order=order))
    three.settle(healthy=None)
    (new,) = three.live(job_index=three.version().create_index)
    three.scale(4)
    three.scale(5)
    assert three.fresh(new).watch_id == new.watch_id
    three.report("running", new, healthy=False)
    assert three.version().reverts


def test_scaling_after_a_promotion_asks_for_no_second_one(three):
    three.deploy(release(1, Canary=1))
    three.deploy(release(2, Canary=1))
    three.promote()
    three.scale(4)
    three.settle()
    assert (three.deployment().status, running(three)) == ("successful", ["2"] * 4)


def test_a_new_release_has_a_deadline_of_its_own(bad):
    bad.wait("9m")
    bad.submit(release(3))
    bad.wait("9m")
    assert bad.deployment().status == "running"


def test_a_count_that_came_with_the_bad_release_goes_with_it(three):
    three.deploy(release(1))
    three.deploy(release(1, count=2))
    three.scale(4)
    three.settle()
    three.submit(release(2, count=9))
    three.wait("10m")
    three.settle()
    assert running(three) == ["1"] * 4


def test_a_scale_that_does_not_fit_is_not_undone(three):
    three.deploy(release(1))
    three.scale(50)
    three.settle()
    three.wait("10m")
    assert (three.deployment().status, three.version().group("g").count) == ("failed", 50)


@pytest.mark.parametrize("rollback", [None, {"Canary": 1}])
def test_an_automatic_rollback_waits_for_no_promotion(three, rollback):
    three.deploy(release(1, Canary=1, rollback=rollback))
    three.deploy(release(2, Canary=1))
    three.promote()
    three.settle(healthy=False)
    three.wait("10m")
    assert three.deployment().groups["g"].desired_canaries == (1 if rollback else 0)
    three.settle()
    assert (three.deployment().status, running(three)) == ("successful", ["1"] * 3)


def test_scaling_during_a_rollback_brings_no_canaries_back(three):
    three.deploy(release(1, Canary=1))
    three.deploy(release(2, Canary=1))
    three.promote()
    three.obey()
    three.do(commands.FailDeployment(three.deployment().id))
    three.scale(4)
    three.settle()
    assert (three.deployment().status, running(three)) == ("successful", ["1"] * 4)


def test_an_automatic_rollback_waits_for_no_operators_verdict(three):
    three.deploy(release(1, HealthCheck="manual"))
    three.submit(release(2, HealthCheck="manual"))
    three.settle(healthy=False)
    three.wait("10m")
    (back,) = three.live(job_index=three.version().create_index, slot=0)
    assert three.state.health_policy_of(back).health_check == "checks"


def test_a_revert_by_hand_still_has_its_canaries(three):
    old = three.deploy(release(1, Canary=1))
    three.deploy(release(2, Canary=1))
    three.promote()
    three.settle()
    three.do(commands.RevertJob("default/web", 0))
    assert three.deployment().groups["g"].unpromoted
    assert not ids(old) & ids(three.live())


@pytest.mark.parametrize("count", [1999, 2001])
def test_scaling_writes_only_the_replica_that_comes_or_goes(world, count):
    world.add_nodes("n1", cpu=10**6, memory=10**6, disk=10**6)
    world.submit(release(1, count=2000))
    world.settle()
    world.wait("1s")
    before = dict(world.state.allocations.rows)
    world.scale(count)
    world.settle()
    world.wait("1s")
    assert sum(before.get(each.id) is not each for each in world.state.allocations) == 1
    assert (world.deployment().status, world.deployment().groups["g"].healthy) == (
        "successful",
        count,
    )


def test_a_replica_that_fails_after_a_scale_waits_out_its_delay(three):
    old, *_ = three.deploy(release(1))
    three.scale(4)
    three.settle()
    three.fail(old)
    assert len(three.live()) == 3
    three.wait("5s")
    assert len(three.live()) == 4


def test_a_scale_after_a_failed_deployment_judges_its_unhealthy_replicas_again(three):
    three.submit(release(1, AutoRevert=False))
    three.settle(healthy=False)
    three.wait("10m")
    three.scale(4)
    three.settle()
    assert three.deployment().status == "successful"
