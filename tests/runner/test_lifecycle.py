from random import Random

import pytest
from msgspec.structs import replace

from roost.model.job import Task
from roost.model.job.files import Template
from roost.model.job.task import Lifecycle
from roost.model.messages import HealthWatch
from roost.model.record import SECOND
from roost.runner.events import FailAsked, RestartAsked, RunPrepared, RunsListed
from tests.runner.bench import Bench, assignment, job, policy, with_group


def hook(name, when, sidecar=False):
    return Task(name=name, lifecycle=Lifecycle(hook=when, sidecar=sidecar), restart=policy(0))


MAIN = Task(name="main", restart=policy(0))
INIT, PROXY = hook("init", "prestart"), hook("proxy", "prestart", sidecar=True)
ANNOUNCE, CLEANUP = hook("announce", "poststart"), hook("cleanup", "poststop")


def staged(*tasks, type="service", delay_ns=0, **fields):
    bench = Bench(with_group(job(type=type, group_delay_ns=delay_ns), tasks=tasks))
    bench.assign(assignment(**fields))
    return bench


def in_phase(bench, phase):
    tasks = bench.runner.allocations["a"].tasks
    return [name for name, task in tasks.items() if task.phase == phase]


def up(*tasks, **settings):
    """Starts whatever is asked for, and lets the hooks that are no sidecars succeed."""
    bench = staged(*tasks, **settings)
    while starting := in_phase(bench, "starting"):
        bench.started(starting[0])
        if starting[0] in ("init", "announce"):
            bench.exits(0, starting[0])
    return bench


def test_main_tasks_wait_for_prestart_tasks_and_poststart_tasks_for_them():
    bench = staged(ANNOUNCE, MAIN, INIT, PROXY, CLEANUP)
    bench.started("init")
    bench.exits(0, "init")
    assert in_phase(bench, "starting") == ["proxy"]
    bench.started("proxy")
    assert in_phase(bench, "starting") == ["main"]
    bench.started("main")
    assert in_phase(bench, "starting") == ["announce"]


def test_main_tasks_stop_before_sidecars_and_then_poststop_tasks_run():
    bench = up(MAIN, PROXY, CLEANUP, delay_ns=2 * SECOND)
    bench.assign(assignment(order="stop"))
    bench.wait(2)
    for name in ("main", "proxy"):
        assert (in_phase(bench, "stopping"), in_phase(bench, "starting")) == ([name], [])
        bench.exits(130, name)
    bench.started("cleanup")
    assert (bench.status, len(bench.stops)) == ("running", 2)
    bench.exits(0, "cleanup")
    assert (bench.status, bench.reports["a"].obeyed) == ("complete", True)


def test_a_failed_prestart_task_starts_no_main_task_but_is_cleaned_up_after():
    bench = staged(MAIN, INIT, CLEANUP)
    bench.exits(3, "init")
    bench.exits(0, "cleanup")
    assert [start.task.name for start in bench.starts] == ["init", "cleanup"]
    assert bench.status == "failed"


@pytest.mark.parametrize(
    ("first", "other", "event"),
    [
        (replace(MAIN, leader=True), Task(name="second"), "Leader Task Dead"),
        (MAIN, PROXY, "Main Tasks Dead"),
    ],
)
def test_an_allocation_that_finishes_stops_the_rest_and_has_obeyed_nobody(first, other, event):
    bench = up(first, other, type="batch")
    bench.exits(0)
    bench.exits(130, other.name)
    assert (bench.status, bench.reports["a"].obeyed) == ("complete", False)
    assert event in bench.events(other.name)


def test_the_leader_is_stopped_first():
    bench = up(Task(name="second"), replace(MAIN, leader=True))
    bench.assign(assignment(order="stop"))
    assert in_phase(bench, "stopping") == ["main"]


def test_a_batch_jobs_sidecar_that_exits_is_restarted():
    bench = up(MAIN, replace(PROXY, restart=policy()), type="batch")
    bench.exits(0, "proxy")
    assert bench.state("proxy").restarts == 1


def test_health_waits_for_neither_finished_hooks_nor_poststop_tasks():
    bench = up(MAIN, INIT, ANNOUNCE, CLEANUP, watch=HealthWatch("w", False, SECOND, 9 * SECOND))
    bench.wait(1)
    assert bench.reports["a"].health.healthy


def test_after_a_reboot_sidecars_come_first_and_finished_hooks_stay_finished():
    bench = up(MAIN, INIT, PROXY)
    bench.crash()
    bench.tell(RunsListed(()))
    bench.assign_all(assignment())
    assert in_phase(bench, "starting") == ["proxy"]
    bench.started("proxy")
    assert in_phase(bench, "starting") == ["main"]


def test_nothing_is_cleaned_up_where_nothing_began():
    bench = staged(MAIN, CLEANUP, order="wait")
    bench.assign(assignment(order="stop"))
    assert (bench.status, bench.starts) == ("complete", [])


def test_room_that_was_given_away_is_left_at_once_and_without_cleaning_up():
    bench = up(MAIN, PROXY, CLEANUP)
    bench.assign(assignment(order="lost"))
    assert (in_phase(bench, "stopping"), in_phase(bench, "dead")) == (
        ["main", "proxy"],
        ["cleanup"],
    )


def test_a_group_of_poststop_tasks_alone_does_not_wait_for_ever():
    assert in_phase(staged(CLEANUP), "starting") == ["cleanup"]


def nudge(bench, random, name):
    """Something that the world may do to a task next. It exits only now and then unasked."""
    task = bench.runner.allocations["a"].tasks[name]
    if task.phase == "preparing":
        bench.tell(RunPrepared(task.run))
    elif task.phase == "starting":
        bench.started(name)
    elif task.phase == "stopping" or (task.run and name in ("init", "announce", "cleanup")):
        bench.exits(int(random.random() < 0.1), name)


def disturb(bench, random, name):
    allocation = bench.runner.allocations["a"]
    match random.choice(["restart", "restart all", "exit", "fail", "new agent", "reboot"]):
        case "restart":
            bench.tell(RestartAsked("a", (name,), "Asked"))
        case "restart all":
            bench.tell(RestartAsked("a", tuple(allocation.tasks), "Asked"))
        case "exit" if allocation.tasks[name].phase == "running":
            bench.exits(random.randrange(2), name)
        case "fail" if random.random() < 0.2:
            bench.tell(FailAsked("a", (name,), "Asked"))
        case "new agent" | "reboot" as mishap:
            runs = (each.run for each in allocation.tasks.values() if each.state.state == "running")
            bench.crash()
            bench.tell(RunsListed(tuple(runs) if mishap == "new agent" else ()))
            bench.assign_all(allocation.assignment)


@pytest.mark.parametrize("seed", range(40))
def test_whatever_happens_poststop_runs_alone_and_a_stop_ends_the_allocation(seed):
    random = Random(seed)
    tasks = [
        replace(each, restart=policy(), templates=(Template(),) * random.randrange(2))
        for each in (MAIN, INIT, PROXY, ANNOUNCE, CLEANUP)
    ]
    bench = staged(*tasks, type=random.choice(["service", "batch"]), delay_ns=SECOND)
    stop_at = random.randrange(80)
    for step in range(400):
        if step == stop_at:
            bench.assign(assignment(order="stop"))
        act = disturb if step < 100 and random.random() < 0.2 else nudge
        act(bench, random, random.choice(tasks).name)
        bench.wait(0.5)
        if bench.run("cleanup"):
            assert len(in_phase(bench, "dead")) == len(tasks) - 1
    assert bench.status in ("complete", "failed")
