from random import Random

import pytest

from roost.model.record import SECOND
from roost.runner.events import (
    ReleaseRun,
    RunEnded,
    RunsListed,
    RunStarted,
    StartRun,
    StopRun,
    Suspend,
)
from roost.runner.node import SERVER_WAIT_NS, Actions
from tests.runner.bench import START_NS, Bench, assignment, job, policy


def reboot(bench):
    bench.crash()
    bench.tell(RunsListed(()))


@pytest.mark.parametrize(
    ("order", "status"), [("stop", "complete"), ("lost", "complete"), ("ended", None)]
)
def test_an_allocation_that_never_arrived_is_never_started(order, status):
    actions = Bench().assign(assignment(order=order))
    assert [report.status for report in actions.reports] == ([status] if status else [])
    assert actions.effects == actions.store == ()


def test_nothing_starts_until_a_lost_allocation_has_ended():
    bench = Bench().launch()
    bench.assign(assignment(order="lost"), assignment("b"))
    assert (len(bench.starts), len(bench.stops)) == (1, 1)
    bench.exits(130)
    assert bench.starts[-1].assignment.id == "b"


@pytest.mark.parametrize("how", ["removed", "missing"])
def test_a_forgotten_allocation_is_stopped_and_then_deleted(how):
    bench = Bench().launch()
    bench.assign(removed=("a",)) if how == "removed" else bench.assign_all()
    assert (len(bench.stops), bench.deleted) == (1, [])
    bench.exits(130)
    assert (bench.deleted, bench.stored, dict(bench.runner.allocations)) == (["a"], {}, {})


def test_a_repeated_assignment_changes_nothing():
    assert Bench().launch().assign(assignment()) == Actions()


def test_a_new_agent_takes_a_run_back_and_reports_it_again():
    bench = Bench().launch()
    before = bench.reports.pop("a")
    bench.crash()
    bench.tell(RunStarted(bench.run(), START_NS), RunsListed((bench.run(),)))
    bench.wait(600)
    assert (bench.effects, bench.reports["a"]) == ([], before)


def test_a_stop_is_repeated_to_a_new_keeper():
    bench = Bench().launch()
    bench.assign(assignment(order="stop"))
    bench.tell(RunsListed((bench.run(),)))
    assert [stop.run for stop in bench.stops] == [bench.run()] * 2


def test_a_start_that_never_reached_the_keeper_is_made_under_a_new_name():
    bench = Bench()
    bench.assign(assignment())
    bench.tell(RunsListed(()))
    first, second = bench.starts
    assert first.run != second.run
    assert bench.state().restarts == 0


def test_a_run_that_belongs_to_no_task_is_stopped_and_released():
    bench = Bench()
    assert bench.tell(RunStarted("x.1", 1)).effects == (StopRun("x.1", "SIGTERM", 30 * SECOND),)
    assert bench.tell(RunEnded("x.1", 1, 2, 137)).effects == (ReleaseRun("x.1"),)


def test_after_a_reboot_a_service_waits_for_the_server_and_needs_no_restart_attempt():
    bench = Bench(job(restart=policy(0))).launch()
    reboot(bench)
    assert (bench.starts, bench.events()[-2:]) == ([], ["Terminated", "Restarting"])
    bench.assign_all(assignment())
    assert len(bench.starts) == 1


def test_after_a_reboot_no_stale_copy_starts():
    bench = Bench().launch()
    reboot(bench)
    bench.assign_all(assignment(order="lost"))
    bench.wait(600)
    assert (bench.starts, bench.status) == ([], "complete")


def test_after_a_reboot_without_a_server_tasks_come_back_after_a_wait():
    bench = Bench().launch()
    reboot(bench)
    bench.wait(SERVER_WAIT_NS / SECOND - 0.1)
    assert bench.starts == []
    bench.wait(0.1)
    assert len(bench.starts) == 1


@pytest.mark.parametrize(
    ("code", "attempts", "status"),
    [(0, 0, "complete"), (143, 0, "failed"), (None, 0, "failed"), (None, 1, "pending")],
)
def test_a_batch_task_that_a_reboot_cut_short_runs_again_only_if_it_may(code, attempts, status):
    bench = Bench(job(type="batch", restart=policy(attempts))).launch()
    run = bench.run()
    bench.crash()
    bench.tell(RunEnded(run, START_NS, START_NS, code, earlier_boot=True), RunsListed((run,)))
    assert bench.status == status


@pytest.mark.parametrize(("type", "attempts"), [("service", 0), ("batch", 1)])
def test_a_suspended_task_stops_without_delay_and_comes_back_at_the_next_start(type, attempts):
    bench = Bench(job(type=type, restart=policy(attempts), shutdown_delay_ns=SECOND)).launch()
    bench.tell(Suspend())
    assert len(bench.stops) == 1
    bench.exits(0)
    bench.wait(600)
    assert (len(bench.starts), bench.status) == (1, "pending")
    reboot(bench)
    bench.assign_all(assignment())
    assert len(bench.starts) == 1


@pytest.mark.parametrize("seed", range(40))
def test_no_mix_of_crashes_and_lost_messages_doubles_a_task_or_leaves_a_run_behind(seed):
    random, bench = Random(seed), Bench(job("main", "side", restart=policy(mode="delay")))
    runs, owners, wanted = {}, {}, [assignment()]

    def deliver():
        for effect in [bench.effects.pop(0) for _ in list(bench.effects)]:
            if isinstance(effect, StartRun):
                assert effect.run not in owners
                live = [owners[run] for run, news in runs.items() if isinstance(news, RunStarted)]
                assert effect.task.name not in live
                owners[effect.run] = effect.task.name
                runs[effect.run] = RunStarted(effect.run, bench.now_ns)
            elif isinstance(effect, StopRun) and effect.run in runs:
                runs[effect.run] = RunEnded(effect.run, 1, bench.now_ns, 130)
            elif isinstance(effect, ReleaseRun):
                assert not isinstance(runs.pop(effect.run, None), RunStarted)
        bench.tell(*runs.values())

    def crash():
        bench.crash()
        bench.tell(*runs.values(), RunsListed(tuple(runs)))

    def exit_unheard():
        for run in random.sample(sorted(runs), min(1, len(runs))):
            runs[run] = RunEnded(run, 1, bench.now_ns, 1)

    steps = [deliver, deliver, crash, exit_unheard, lambda: (runs.clear(), crash())]
    steps += [lambda: bench.wait(random.randrange(400)), lambda: bench.assign_all(*wanted)]
    for _ in range(100):
        random.choice(steps)()
    bench.assign_all()
    for _ in range(4):
        deliver()
    assert owners
    assert runs == bench.stored == {}
