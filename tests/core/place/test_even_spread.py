"""A service's replicas are spread as evenly as room allows, whatever is done to it."""

import pytest

from roost.model import commands
from roost.model.cluster import SchedulerSettings
from tests.core.world import job, prefers


def shares(world, name="web"):
    return sorted(world.load(name).values(), reverse=True)


@pytest.fixture
def unlike(world):
    """Nodes that packing would rank differently from their age, and as they fill."""
    for name, size in ("n1", 9000), ("n2", 3000), ("n3", 5000):
        world.add_nodes(name, cpu=size, memory=size, bridge=True)
    return world


def test_ten_replicas_on_three_nodes_are_four_three_and_three(three):
    three.deploy(job(count=10, cpu=10, memory=10))
    assert shares(three) == [4, 3, 3]


def test_a_small_node_takes_what_it_can_and_the_others_share_the_rest(world):
    world.add_nodes("small", memory=100)
    world.add_nodes("n2", "n3")
    world.deploy(job(count=9))
    assert world.load() == {"small": 1, "n2": 4, "n3": 4}


def test_scaling_up_fills_the_nodes_with_fewest(world):
    world.add_nodes("n1", "n2")
    world.deploy(job(count=6))
    world.add_nodes("n3")
    world.scale(9)
    assert shares(world) == [3, 3, 3]


@pytest.mark.parametrize("count", [4, 10])
@pytest.mark.parametrize("driver", ["raw_exec", "docker"])
@pytest.mark.parametrize(
    "update",
    [
        {"MaxParallel": 1},
        {"MaxParallel": 3},
        {"MaxParallel": 0},
        {"MaxParallel": 2, "Order": "start-first"},
        {"MaxParallel": 2, "Canary": 2, "AutoPromote": True},
        {"MaxParallel": 1, "Canary": 10, "AutoPromote": True},
    ],
    ids=str,
)
def test_replicas_are_even_after_an_update_and_at_every_lower_count(unlike, update, driver, count):
    for release in 1, 2, 3:
        unlike.deploy(job(count=count, release=release, driver=driver, Update=update))
        assert set(unlike.versions_of()) == {release - 1}
    for fewer in range(count, 0, -1):
        unlike.scale(fewer)
        unlike.settle()
        assert shares(unlike) == [n for n in ((fewer + at) // 3 for at in (2, 1, 0)) if n]


def test_an_update_evens_out_replicas_that_were_not(world):
    world.add_nodes("n1")
    world.deploy(job(count=6))
    world.add_nodes("n2", "n3")
    world.deploy(job(count=6, release=2))
    assert shares(world) == [2, 2, 2]


def test_a_lost_nodes_replicas_are_shared_out(unlike):
    unlike.add_nodes("n4")
    unlike.deploy(job(count=12))
    unlike.silence("n4")
    assert shares(unlike) == [4, 4, 4]


def test_a_drained_nodes_replicas_are_shared_out(unlike):
    unlike.deploy(job(count=12))
    unlike.drain("n1")
    unlike.settle()
    assert shares(unlike) == [6, 6]


def test_evictions_for_a_service_are_shared_out(three):
    three.do(commands.ConfigureScheduler(SchedulerSettings(preempting=("service",))))
    three.deploy(job("filler", type="batch", priority=10, count=30))
    three.submit(job(priority=90, count=6))
    assert shares(three) == [2, 2, 2]


def test_an_affinity_outranks_evenness_however_small_its_share(three):
    everywhere = prefers("n1", "n2", "n3")
    slight = prefers("n2", "n3")[0] | {"Weight": 1}
    three.deploy(job(count=10, Affinities=[*everywhere, slight]))
    assert three.load() == {"n2": 5, "n3": 5}


def test_a_spread_outranks_evenness_which_holds_within_each_value(world):
    for name in "a1", "a2", "a3", "b1":
        world.add_nodes(name, meta={"rack": name[0]})
    world.deploy(job(count=12, Spreads=[{"Attribute": "${meta.rack}"}]))
    assert world.load() == {"a1": 2, "a2": 2, "a3": 2, "b1": 6}


def test_a_large_batch_is_packed(world):
    world.add_nodes(*(f"n{number}" for number in range(10)))
    world.submit(job(type="batch", count=40))
    assert shares(world)[:3] == [10, 10, 10]
