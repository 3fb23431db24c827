"""The step knows only the interface of a controller, and contains what any of them raises."""

import pytest

from roost.core import nodes
from roost.core.controllers import CONTROLLERS
from roost.core.controllers.base import SimpleController
from roost.model import commands
from roost.model.cluster import PoolSpec
from tests.core.world import World, job, ns


class Describer(SimpleController):
    """Describes each pool after a minute, and has a bug for the pool "bad" until that is mended."""

    name = "descriptions"

    def keys(self):
        return [pool.spec.name for pool in self.work.pools]

    def woken_by(self, changes):
        return [pool.spec.name for pool in changes.rows(self.work.pools)]

    def settle(self, key):
        work, pool = self.work, self.work.pools[key]
        if work.now_ns < (due_ns := pool.create_ns + ns("1m")):
            return due_ns
        work.update(work.pools, pool, spec=PoolSpec(key, "described"))
        if key == "bad" and not work.pools.get("mended"):
            raise ValueError("a bug")
        return None


class Deaf(Describer):
    def woken_by(self, changes):
        raise ValueError("a bug")


def world_with(kind, *pools):
    world = World(controllers=(kind, *CONTROLLERS))
    world.do(*(commands.PutPool(PoolSpec(name)) for name in pools))
    return world


def step(world, *batch):
    """Unlike the world's own, it bears a fault."""
    done = world.core.step(batch, world.now_ns)
    if done.batch:
        world.state.apply(done.batch)
    return [fault.key for fault in done.faults]


def description(world, name):
    return world.state.pools[name].spec.description


@pytest.mark.parametrize("restart", [False, True])
def test_a_new_controller_is_woken_and_timed_with_no_other_code(restart):
    world = world_with(Describer, "good")
    world.wait("59s")
    if restart:
        world.restart()
    assert description(world, "good") == ""
    world.wait("1s")
    assert description(world, "good") == "described"


def test_an_error_is_undone_and_recorded_and_harms_no_other_key():
    world = world_with(Describer, "bad", "good")
    world.add_nodes("n1")
    world.now_ns += ns("1m")
    assert step(world, commands.RegisterJob(job())) == ["bad"]
    assert (description(world, "bad"), description(world, "good")) == ("", "described")
    assert "ValueError('a bug')" in world.state.error_of("descriptions", "bad")
    assert (len(world.live()), world.core.busy) == (1, False)


def test_a_key_that_failed_is_tried_again_and_its_error_goes():
    world = world_with(Describer, "bad")
    world.now_ns += ns("1m")
    step(world)
    step(world, commands.PutPool(PoolSpec("mended")))
    world.wait("1m")
    assert (description(world, "bad"), len(world.state.errors)) == ("described", 0)


def test_a_controller_that_cannot_tell_what_a_write_wakes_looks_at_every_key():
    world = World()
    world.core = type(world.core)(world.state, world.core.work.random, 1000, (Deaf, *CONTROLLERS))
    assert "descriptions" in step(world, commands.PutPool(PoolSpec("good")))
    world.now_ns += ns("1m")
    step(world)
    assert (description(world, "good"), world.core.busy) == ("described", False)


def test_a_bug_in_one_nodes_upkeep_ends_no_step(three, monkeypatch):
    visit = nodes.visit
    monkeypatch.setattr(nodes, "visit", lambda work, id: 1 / 0 if id == "n1" else visit(work, id))
    drains = (commands.DrainNode(name, commands.DrainSpec()) for name in ("n1", "n2"))
    assert step(three, *drains) == ["n1"]
    assert (bool(three.state.nodes["n1"].drain), three.state.nodes["n2"].drain) == (True, None)
    assert "ZeroDivisionError" in three.state.error_of("nodes", "n1")
    monkeypatch.undo()
    three.wait("1m")
    assert three.state.nodes["n1"].drain is None
