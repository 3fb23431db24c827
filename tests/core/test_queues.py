"""Invariant 9 and rule W3: a long queue keeps its order, and holds up nothing that fits."""

import pytest

from roost.model import commands
from tests.core.network.lab import add_hosts, create, tenant
from tests.core.world import World, group, job, on, static_port, volume

LONG = 600  # Several steps' worth of passes.


def queue_up(world, length=LONG, **wants):
    world.do(*(commands.RegisterJob(job(f"q{n}", "batch", **wants)) for n in range(length)))


def taking_turns(world):
    return [a for a in world.state.allocations if a.live and a.job.startswith("default/q")]


def finish_one_turn(world, *more):
    """One step, in which all that runs of the queue ends."""
    world.step(*(world.report_of(each, "complete") for each in taking_turns(world)), *more)


def names(allocations):
    return sorted(each.job.removeprefix("default/") for each in allocations)


WANTS = [{"cpu": 700}, {"Networks": static_port(80)}]


@pytest.mark.parametrize("wants", WANTS, ids=["room", "port"])
def test_a_job_that_fits_beside_a_moving_queue_is_placed_by_the_next_step(three, wants):
    queue_up(three, **wants)
    finish_one_turn(three)
    finish_one_turn(three, commands.RegisterJob(job("small")))
    finish_one_turn(three)
    assert len(three.live("small")) == 1


@pytest.mark.parametrize("wants", WANTS, ids=["room", "port"])
def test_a_stopped_replica_is_replaced_beside_a_moving_queue(three, wants):
    queue_up(three, **wants)
    (old,) = three.deploy(job())
    finish_one_turn(three, commands.StopAllocation(old.id))
    finish_one_turn(three)
    assert [each.previous_id for each in three.live()] == [old.id]


@pytest.mark.parametrize("wants", WANTS, ids=["room", "port"])
def test_a_queue_is_served_oldest_first_in_the_step_of_each_release(three, wants):
    queue_up(three, **wants)
    for turn in range(1, 10):
        finish_one_turn(three)
        assert names(taking_turns(three)) == sorted(f"q{3 * turn + n}" for n in range(3))


# A job that waits for two things stands in no line, so every release wakes it.
TWO_PORTS = {"groups": [group(f"g{port}", Networks=static_port(port)) for port in (80, 81)]}


@pytest.mark.parametrize("wants", [WANTS[1], TWO_PORTS], ids=["in line", "woken in vain"])
def test_a_waiter_for_something_else_is_not_starved_by_a_moving_queue(three, wants):
    queue_up(three, **wants)
    (holder,) = three.deploy(job("holder", Networks=static_port(443), Constraints=on("n1")))
    three.submit(job("next", Networks=static_port(443), Constraints=on("n1")))
    three.stop("holder")
    finish_one_turn(three, three.report_of(holder, "complete"))
    for _ in range(12):
        finish_one_turn(three)
    assert len(three.live("next")) == 1


@pytest.mark.parametrize("wants", WANTS, ids=["room", "port"])
def test_a_release_wakes_only_the_waiters_that_it_can_serve(three, wants):
    queue_up(three, **wants)
    finish_one_turn(three)
    assert not three.core.busy


def test_a_freed_volume_wakes_only_its_next_writer(three):
    mode = "single-node-single-writer"
    three.add_volume("n1", access_modes=(mode,))
    queue_up(three, Volumes=volume(sticky=False, AccessMode=mode))
    for turn in range(1, 4):
        finish_one_turn(three)
        assert (names(taking_turns(three)), three.core.busy) == ([f"q{turn}"], False)


def test_a_freed_address_wakes_only_the_next_that_needs_one(world):
    add_hosts(world, "n1")
    create(world, subnet="10.200.0.0/30")
    world.do(*(commands.RegisterJob(tenant(f"q{n}", type="batch")) for n in range(LONG)))
    at_once = len(taking_turns(world))
    for turn in range(1, 4):
        finish_one_turn(world)
        expected = sorted(f"q{at_once * turn + n}" for n in range(at_once))
        assert (names(taking_turns(world)), world.core.busy) == (expected, False)


def test_room_on_a_node_that_the_queue_cannot_use_wakes_none_of_it(three):
    queue_up(three, cpu=700, Constraints=on("n1"))
    (other,) = three.deploy(job("other", "batch", cpu=900, Constraints=on("n2")))
    three.step(three.report_of(other, "complete"))
    assert not three.core.busy


def test_a_newcomer_of_higher_priority_goes_to_the_head_of_the_line(three):
    queue_up(three, 20, cpu=700)
    three.submit(job("urgent", "batch", priority=80, cpu=700))
    finish_one_turn(three)
    assert (len(three.live("urgent")), names(taking_turns(three))) == (1, ["q3", "q4"])


def test_a_line_goes_on_when_a_node_changes_before_its_head_has_had_its_pass():
    world = World(work_per_step=1)
    world.add_nodes("n1", "n2", "n3")
    queue_up(world, 9, cpu=700)
    finish_one_turn(world)
    world.add_nodes("tiny", cpu=1)
    world.set_eligible("tiny", False)
    assert names(taking_turns(world)) == ["q3", "q4", "q5"]


def test_a_large_job_of_high_priority_loses_no_room_to_one_that_it_keeps_waiting():
    world = World(work_per_step=20)
    world.add_nodes("n1", cpu=10_000, memory=10_000)
    world.do(
        commands.RegisterJob(job("low", priority=20, count=100)),
        commands.RegisterJob(job("high", priority=80, count=100)),
    )
    assert (len(world.live("high")), world.live("low")) == (100, [])


@pytest.mark.parametrize("wants", WANTS, ids=["room", "port"])
def test_finished_jobs_of_a_moving_queue_do_not_count_as_running(three, wants):
    queue_up(three, **wants)
    for _ in range(20):
        finish_one_turn(three)
    assert sum(each.status == "running" for each in three.state.jobs) <= 6


def test_why_does_not_call_a_job_placed_that_is_still_in_the_queue():
    world = World(work_per_step=1)
    world.add_nodes("n1")
    world.step(commands.RegisterJob(job("first")), commands.RegisterJob(job()))
    assert world.live() == []
    assert world.why().startswith("It fits, and is placed once the scheduler has dealt with")
    assert "Placed on" not in world.why()
