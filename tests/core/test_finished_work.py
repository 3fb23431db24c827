"""Finished work stays finished."""

import pytest

from roost.model import commands
from tests.core.world import group, job

LAUNCHES = [
    ({"Periodic": {"Specs": ["@yearly"]}}, commands.ForcePeriodic("default/web")),
    ({"ParameterizedJob": {}}, commands.DispatchJob("default/web")),
]


def launch(world, parent, command):
    world.submit(job(type="sysbatch", top=parent))
    return world.do(command).job.removeprefix("default/")


@pytest.mark.parametrize(("parent", "command"), LAUNCHES)
def test_a_finished_launch_does_not_run_on_a_node_that_comes_later(three, parent, command):
    child = launch(three, parent, command)
    three.report("complete", *three.live(child))
    three.add_nodes("n4")
    three.restart()
    assert (three.live(child), three.status(child)) == ([], "dead")


@pytest.mark.parametrize(("parent", "command"), LAUNCHES)
def test_a_launch_that_is_under_way_takes_a_new_node_in(three, parent, command):
    child = launch(three, parent, command)
    three.report("complete", *three.live(child)[:2])
    three.add_nodes("n4")
    assert "n4" in three.nodes_of(child)


def test_scaling_a_batch_job_runs_only_its_new_slots(three):
    three.report("complete", *three.deploy(job(type="batch", count=2)))
    three.scale(3)
    assert [each.slot for each in three.live()] == [2]


def test_scaling_a_service_does_not_repeat_the_migration_beside_it(three):
    three.deploy(job(groups=[group(), group("migrate", MayFinish=True)]))
    three.report("complete", *three.live(group="migrate"))
    three.scale(2)
    three.settle()
    assert (len(three.allocations(group="migrate")), three.deployment().status) == (1, "successful")


def test_a_finished_job_is_collected_together_with_the_last_that_depends_on_it(three):
    three.report("complete", *three.deploy(job("first", "batch", priority=80)))
    needs = [{"Job": "first", "Condition": "completed"}]
    three.report("complete", *three.deploy(job("second", "batch", DependsOn=needs)))
    three.collect_garbage()
    assert not three.state.jobs
