import pytest

from roost.model import commands
from roost.model.commands import Refused
from tests.core.world import job, on


def out_of_service(world, count):
    return count - sum(each.serves for each in world.live())


@pytest.fixture
def packed(world):
    """Four replicas on n1, and n2 empty."""
    world.add_nodes("n1")
    world.deploy(job(count=4))
    world.add_nodes("n2")
    return world


def test_a_drain_moves_one_replica_at_a_time_and_waits_for_its_health(packed):
    packed.drain("n1")
    packed.settle(healthy=None)
    assert packed.load() == {"n1": 3, "n2": 1}
    assert "waiting its turn to move" in packed.why()
    while packed.obey():
        assert out_of_service(packed, 4) <= 1
    node = packed.state.nodes["n1"]
    assert (packed.load(), node.last_drain.stage, node.eligible) == ({"n2": 4}, "complete", False)


def test_an_update_and_a_drain_share_one_limit(packed):
    packed.submit(job(count=4, release=2))
    packed.drain("n1")
    while packed.obey():
        assert out_of_service(packed, 4) <= 1
    assert (packed.load(), packed.versions_of()) == ({"n2": 4}, [1] * 4)


def test_a_drain_during_a_paused_update_moves_replicas_without_updating_them(packed):
    packed.submit(job(count=4, release=2))
    packed.pause()
    packed.drain("n1")
    packed.settle()
    assert (packed.load(), packed.versions_of()) == ({"n2": 4}, [1, 0, 0, 0])


def test_a_replica_that_fits_nowhere_holds_the_rest_until_the_deadline(world):
    world.add_nodes("n1")
    world.deploy(job(count=3))
    world.drain("n1", "10m")
    world.settle()
    assert len(world.live()) == 2
    world.restart()
    world.wait("10m")
    world.settle()
    assert (world.live(), world.state.nodes["n1"].drain, world.shortfall().queued) == ([], None, 3)


def test_a_forced_drain_stops_everything_at_once(packed):
    packed.deploy(job("agent", type="system"))
    packed.drain("n1", "-1s")
    assert (packed.load(), packed.nodes_of("agent")) == ({"n2": 4}, ["n2"])


def test_batch_work_may_finish_and_system_jobs_go_last(packed):
    packed.deploy(job("agent", type="system"))
    (batch,) = packed.deploy(job("batch", type="batch", Constraints=on("n1")))
    packed.drain("n1")
    packed.settle()
    assert (packed.live("batch"), packed.nodes_of("agent")) == ([batch], ["n1", "n2"])
    packed.report("complete", batch)
    assert packed.nodes_of("agent") == ["n2"]
    packed.settle()
    packed.set_eligible("n1", True)
    assert (packed.nodes_of("agent"), packed.live("batch")) == (["n1", "n2"], [])


def test_batch_work_that_the_deadline_cuts_short_runs_again_elsewhere(three):
    three.deploy(job(type="batch"))
    three.drain("n1", "1m")
    three.wait("1m")
    assert three.nodes_of() == ["n2"]


def test_system_jobs_can_be_left_running(three):
    three.deploy(job(type="system"))
    three.drain("n1", ignore_system_jobs=True)
    assert (three.state.nodes["n1"].last_drain.stage, len(three.live())) == ("complete", 3)


def test_a_drain_that_is_ended_moves_nothing_more(packed):
    packed.drain("n1")
    with pytest.raises(Refused, match="draining"):
        packed.set_eligible("n1", True)
    packed.do(commands.DrainNode("n1", None, mark_eligible=True))
    packed.settle()
    assert (packed.load(), packed.state.nodes["n1"].takes_work) == ({"n1": 3, "n2": 1}, True)


def test_an_ineligible_node_keeps_its_work_and_takes_no_more(packed):
    packed.set_eligible("n1", False)
    packed.scale(6)
    assert packed.load() == {"n1": 4, "n2": 2}
