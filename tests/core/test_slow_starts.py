"""Only a rollback to a stable version ends a stack's container that has never been healthy."""

import pytest

from roost.model.stack import STACK_META
from roost.server.assignments import assignments
from tests.core.world import ids, job, retry


def service(release, **update):
    update = {"ProgressDeadline": 0} | update
    top = {"Meta": {STACK_META: "s"}}
    return job(release=release, Update=update, ReschedulePolicy=retry(), top=top)


def newest(world):
    return max(world.live(), key=lambda each: each.create_index)


def fails_fast(world):
    return assignments(world.state, None, [newest(world)]).changed[0].watch.fails_fast


@pytest.mark.parametrize("order", ["stop-first", "start-first"])
def test_a_failed_update_leaves_it_running_and_so_does_a_retry(three, order):
    three.deploy(service(1, Order=order))
    three.submit(service(2, Order=order))
    three.settle(healthy=None)
    slow, before = newest(three), ids(three.live())
    assert not fails_fast(three)
    three.report("running", slow, healthy=False, ready=False)
    three.wait("1h")
    assert (three.deployment().status, ids(three.live())) == ("failed", before)
    three.submit(service(2, Order=order), force=True)
    three.settle()
    assert (three.deployment().status, ids(three.live())) == ("successful", {slow.id})


def test_a_first_release_has_nothing_to_go_back_to_and_a_retry_keeps_it(three):
    three.submit(service(1, AutoRevert=True))
    slow = newest(three)
    assert not fails_fast(three)
    three.report("running", slow, healthy=False, ready=False)
    three.wait("1h")
    three.submit(service(1, AutoRevert=True), force=True)
    three.settle()
    assert (three.deployment().status, ids(three.live())) == ("successful", {slow.id})


@pytest.mark.parametrize("order", ["stop-first", "start-first"])
def test_a_rollback_is_due_at_the_first_verdict(three, order):
    three.deploy(service(1, AutoRevert=True, Order=order))
    three.submit(service(2, AutoRevert=True, Order=order))
    three.settle(healthy=None)
    bad = newest(three)
    assert fails_fast(three)
    three.report("running", bad, healthy=False, ready=False)
    assert (three.version().reverts, three.fresh(bad).desired) == (True, "stop")
