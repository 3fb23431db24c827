import pytest
from msgspec.structs import replace

from roost.model import commands
from roost.model.cluster import NamespaceSpec, PoolSpec
from roost.model.job import Constraint
from tests.core.world import World, job, static_port


def test_a_large_job_takes_several_steps_and_a_small_one_does_not_wait_for_it():
    world = World(work_per_step=50)
    world.add_nodes("n1", cpu=10**6, memory=10**6, disk=10**6)
    (receipt,) = world.step(commands.RegisterJob(job("large", count=500))).results
    assert len(world.live("large")) == 50
    assert world.state.evaluations[receipt.evaluation_id].status == "pending"

    world.step(commands.RegisterJob(job("small")))
    world.step()
    assert len(world.live("small")) == 1
    assert len(world.live("large")) < 200

    world.do()
    evaluation = world.state.evaluations[receipt.evaluation_id]
    assert (evaluation.status, evaluation.changes["g"].place) == ("complete", 500)
    assert [a.slot for a in world.live("large")] == list(range(500))


def test_a_half_placed_job_counts_what_it_has_placed():
    world = World(work_per_step=10)
    world.add_nodes("n1", cpu=10**6, memory=10**6)
    world.step(commands.RegisterJob(job(count=100)))
    world.step()
    world.step()
    assert (len(world.live()), world.deployment().groups["g"].placed) == (30, 20)


def test_a_half_placed_job_follows_a_change_at_once():
    world = World(work_per_step=10)
    world.add_nodes("n1", cpu=10**6, memory=10**6)
    world.step(commands.RegisterJob(job(count=100)))
    world.step()
    world.do(commands.RegisterJob(job(count=25)))
    assert [a.slot for a in world.allocations()] == list(range(25))


def test_a_new_leader_finishes_a_job_that_was_half_placed():
    world = World(work_per_step=10)
    world.add_nodes("n1", cpu=10**6, memory=10**6)
    world.step(commands.RegisterJob(job(count=35)))
    world.restart()
    assert [a.slot for a in world.live()] == list(range(35))


def test_a_job_that_breaks_the_scheduler_is_told_so_and_harms_no_other():
    world = World()
    world.add_nodes("n1")
    broken = replace(job("broken"), constraints=(Constraint(attribute="a", operator="??"),))
    step = world.core.step(
        [commands.RegisterJob(broken), commands.RegisterJob(job())], world.now_ns
    )
    world.state.apply(step.batch)
    assert [fault.key for fault in step.faults] == ["default/broken"]
    assert world.state.evaluations[step.results[0].evaluation_id].status == "failed"
    assert "no operator" in world.state.jobs["default/broken"].error
    assert (world.deployments("broken"), len(world.live("web"))) == ([], 1)


def test_a_step_that_changes_nothing_commits_nothing(three):
    (allocation,) = three.deploy(job())
    index = three.state.index
    assert three.step(three.report_of(allocation, "running")).batch is None
    assert three.core.work.index == index


def test_a_plan_says_what_would_happen_and_leaves_no_trace(three):
    three.deploy(job(count=2, Networks=static_port(80)))
    before = three.core.work.snapshot()
    changed = job(count=4, release=2, Networks=static_port(80))

    plan = three.plan(changed)

    changes = plan.evaluation.changes["g"]
    assert (changes.place, changes.destructive, changes.ignore) == (2, 1, 1)
    assert three.core.work.snapshot() == before
    three.submit(changed)
    assert three.shortfall() == plan.evaluation.shortfalls["g"]


def test_a_clock_that_is_set_back_does_not_reorder_history(three):
    first = three.deploy(job("first"))[0]
    three.now_ns -= 10**12
    assert three.deploy(job("second"))[0].create_ns >= first.create_ns


def test_w5_the_sweep_changes_nothing_in_a_quiet_cluster(three):
    three.deploy(job(count=50))
    assert three.core.step([], three.now_ns, sweep=True).batch is None
    assert three.core.missed_wakeups == 0


def test_w5_the_sweep_mends_and_counts_a_missed_wake_up():
    world = World()
    world.add_nodes("n1")
    (allocation,) = world.deploy(job())
    work = world.core.work
    work.allocations.write(allocation.id, replace(allocation, desired="stop"))  # Past the log.
    step = world.core.step([], world.now_ns, sweep=True)
    assert (world.core.missed_wakeups, [each.key for each in step.faults]) == (1, ["default/web"])
    assert len(step.batch.rows["allocations"]) == 2


def test_restoring_one_backup_twice_gives_two_epochs(three):
    backup, epochs = list(three.journal), []
    for _ in range(2):
        three.journal = list(backup)
        three.restart()
        three.wait("1s")
        three.do(commands.BeginTerm("", restored=True))
        epochs.append(three.state.cluster.epoch)
    assert 1 < epochs[0] < epochs[1]


@pytest.mark.parametrize(
    "command",
    [
        commands.SetEligibility("n1", False),
        commands.DrainNode("n1", None),
        commands.PutPool(PoolSpec("gpu")),
        commands.PutNamespace((NamespaceSpec("staging"),)),
        commands.MarkStable("default/web", 0, True),
        commands.StopJob("default/absent"),
        commands.DeleteVariable("default", "absent"),
    ],
)
def test_a_command_that_changes_nothing_names_no_index_that_is_yet_to_come(three, command):
    three.submit(job())
    three.do(command)
    before = three.state.index
    assert three.do(command).index == three.state.index == before
