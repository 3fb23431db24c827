"""A sticky disk outlasts its allocation's record, and its slot returns to it."""

import pytest

from roost.model import commands
from roost.model.cluster import NamespaceSpec
from roost.model.commands import Refused
from roost.model.messages import VolumeReport
from roost.model.task_state import TaskState
from roost.server.assignments import assignments
from tests.core.stacks import remove
from tests.core.world import NO_DEPLOYMENT, job, prefers

STICKY = {"EphemeralDisk": {"Sticky": True}}


def cache(**options):
    return job(Affinities=prefers("n1"), **({"Update": NO_DEPLOYMENT} | STICKY | options))


@pytest.fixture
def first(world):
    """It runs on n2, and would rather be on n1."""
    world.add_nodes("n2")
    (allocation,) = world.deploy(cache())
    world.add_nodes("n1")
    return allocation


def inherits(world, allocation):
    return assignments(world.state, None, [world.fresh(allocation)]).changed[0].inherits


def fate(world, allocation):
    """What its node is told once the allocation's record is gone."""
    assert not world.state.allocations.get(allocation.id)
    message = assignments(world.state, 0, (), [allocation.id])
    return {(allocation.id,): "removed", (): "kept"}[message.removed]


def disks(world):
    return {each.id for each in world.state.disks}


@pytest.mark.parametrize("collected", [False, True])
def test_a_job_that_is_started_again_returns_to_its_disk(world, first, collected):
    world.stop()
    world.settle()
    if collected:
        world.collect_garbage()
        world.restart()
        assert fate(world, first) == "kept"
    world.submit(cache())
    (second,) = world.live()
    assert (second.node_id, inherits(world, second)) == ("n2", (first.id,))


def test_each_slot_returns_to_its_own_node_after_a_scale_down(three):
    before = [each.node_id for each in three.deploy(job(count=3, Update=NO_DEPLOYMENT, **STICKY))]
    three.scale(0)
    three.settle()
    three.collect_garbage()
    three.submit(cache(count=3))
    assert [each.node_id for each in three.live()] == before


def test_a_disk_that_was_left_behind_is_there_when_its_replica_returns(world, first):
    world.drain("n2")
    world.settle()
    world.collect_garbage()
    world.set_eligible("n2", True)
    world.drain("n1")
    (third,) = world.live()
    assert (third.node_id, inherits(world, third)[0]) == ("n2", first.id)


def test_a_disk_is_given_up_only_once_a_successor_has_started(world, first):
    world.submit(cache(release=2))
    world.report("complete", first)
    (second,) = world.live()
    world.report("failed", second, tasks={"main": TaskState("dead", failed=True, failures=1)})
    world.stop()
    world.collect_garbage()
    world.submit(cache(release=3))
    (third,) = world.live()
    assert inherits(world, third) == (second.id, first.id)

    world.settle()
    assert disks(world) == {third.id}
    assert fate(world, first) == "removed"


def test_a_failed_canary_does_not_stand_for_its_slots_disk(world):
    world.add_nodes("n1")
    (old,) = world.deploy(cache(Update={"Canary": 1}))
    world.deploy(cache(release=2, Update={"Canary": 1}))
    world.stop()
    world.settle()
    assert disks(world) == {old.id}


def test_a_purge_deletes_it(world, first):
    world.stop(purge=True)
    world.settle()
    assert (disks(world), fate(world, first)) == (set(), "removed")


def test_a_removed_stacks_disk_is_kept_for_a_week(world, first):
    remove(world, "web")
    world.restart()
    world.wait("167h")
    assert disks(world) == {first.id}
    world.wait("2h")
    assert disks(world) == set()


def test_an_operator_may_delete_it_once_nothing_uses_it(world, first):
    with pytest.raises(Refused, match=r"in use by web.g\[0\]"):
        world.do(commands.DeleteDisk(first.id))
    world.stop()
    world.settle()
    world.do(commands.DeleteDisk(first.id))
    assert fate(world, first) == "removed"


def test_one_that_its_node_gave_up_for_room_draws_nobody_back(world, first):
    world.stop()
    world.settle()
    world.do(commands.ReportAllocations("n2", (), (VolumeReport(first.id, "deleted"),)))
    world.submit(cache())
    assert world.nodes_of() == ["n1"]


def test_a_namespace_takes_its_disks_with_it(three):
    three.do(commands.PutNamespace((NamespaceSpec("bank"),)))
    three.deploy(cache(top={"Namespace": "bank"}))
    three.do(commands.StopJob("bank/web"))
    three.settle()
    assert len(disks(three)) == 1
    three.do(commands.DeleteNamespace("bank"))
    assert disks(three) == set()
