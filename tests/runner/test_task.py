import pytest

from roost.model.job import Resources
from roost.model.job.files import Artifact, Template
from roost.model.record import SECOND
from roost.model.task_state import MAX_TASK_EVENTS
from roost.runner.events import (
    PrepareRun,
    ReleaseRun,
    RunEnded,
    RunFailed,
    RunFetched,
    RunPrepared,
    RunsListed,
    StopRun,
)
from tests.runner.bench import START_NS, Bench, assignment, job, policy


def test_a_task_is_pending_until_it_has_started():
    bench = Bench()
    bench.assign(assignment())
    assert (bench.status, len(bench.starts)) == ("pending", 1)
    bench.started()
    assert (bench.status, bench.events()) == ("running", ["Received", "Task Setup", "Started"])
    assert bench.runner.next_wake_ns is None


@pytest.mark.parametrize(
    ("type", "code", "attempts", "status", "last_event"),
    [
        ("batch", 0, 2, "complete", "Terminated"),
        ("sysbatch", 0, 2, "complete", "Terminated"),
        ("batch", 7, 2, "pending", "Restarting"),
        ("batch", None, 2, "pending", "Restarting"),
        ("batch", 7, 0, "failed", "Not Restarting"),
        ("service", 0, 2, "pending", "Restarting"),
        ("service", 0, 0, "failed", "Not Restarting"),
    ],
)
def test_what_follows_an_exit(type, code, attempts, status, last_event):
    bench = Bench(job(type=type, restart=policy(attempts))).launch()
    run = bench.run()
    assert bench.exits(code).effects == (ReleaseRun(run),)
    assert (bench.status, bench.events()[-1]) == (status, last_event)


def test_a_task_restarts_after_its_delay_until_its_attempts_are_used_up():
    bench = Bench().launch()
    for restarts in (1, 2):
        bench.exits(1)
        bench.wait(3.9)
        assert len(bench.starts) == restarts
        bench.wait(1.1)
        bench.started()
        assert bench.state().restarts == restarts
    bench.exits(1)
    assert (bench.status, bench.state().failed) == ("failed", True)
    assert len({start.run for start in bench.starts}) == 3
    assert len(bench.events()) == MAX_TASK_EVENTS


def test_a_run_that_ended_before_its_start_was_heard_of_has_both_events():
    bench = Bench(job(type="batch"))
    bench.assign(assignment())
    bench.tell(RunEnded(bench.run(), START_NS + 1, START_NS + 2, 0))
    assert bench.events()[-2:] == ["Started", "Terminated"]
    assert (bench.state().started_ns, bench.state().finished_ns) == (START_NS + 1, START_NS + 2)


@pytest.mark.parametrize(("transient", "status"), [(True, "pending"), (False, "failed")])
def test_only_a_transient_start_error_is_retried(transient, status):
    bench = Bench()
    bench.assign(assignment())
    bench.tell(RunFailed(bench.run(), "Driver Failure", "no", transient))
    assert (bench.status, bench.events()[2]) == (status, "Driver Failure")


def test_a_stopped_task_gets_its_signal_and_is_complete_whatever_its_exit_code():
    bench = Bench(job(kill_signal="sigusr1", kill_timeout_ns=SECOND)).launch()
    assert bench.assign(assignment(order="stop")).effects == (
        StopRun(bench.run(), "SIGUSR1", SECOND),
    )
    assert bench.status == "running"
    bench.exits(137)
    assert (bench.status, bench.events()[-3:]) == ("complete", ["Killing", "Terminated", "Killed"])


def test_a_stop_does_not_overtake_a_start():
    bench = Bench()
    bench.assign(assignment())
    bench.assign(assignment(order="stop"))
    assert (bench.stops, bench.status) == ([], "pending")
    bench.started()
    assert len(bench.stops) == 1


def test_a_stop_during_a_restart_delay_completes_at_once():
    bench = Bench().launch()
    bench.exits(1)
    bench.assign(assignment(order="stop"))
    bench.wait(60)
    assert (bench.status, len(bench.starts)) == ("complete", 1)


@pytest.mark.parametrize(("code", "failures"), [(0, 0), (1, 1), (None, 1)])
def test_only_an_exit_with_an_error_is_a_failure(code, failures):
    bench = Bench().launch()
    bench.exits(code)
    assert (bench.state().restarts, bench.state().failures) == (1, failures)


def test_a_start_that_fails_is_a_failure_and_a_stop_or_a_reboot_is_none():
    bench = Bench().launch()
    bench.tell(RunEnded(bench.run(), 1, 2, None, earlier_boot=True))
    bench.tell(RunFailed(bench.run(), "Setup Failure", "no room", transient=True))
    bench.wait(5)
    bench.started()
    bench.assign(assignment(order="stop"))
    bench.exits(130)
    assert bench.state().failures == 1


def preparing():
    bench = Bench(job(artifacts=(Artifact(),), templates=(Template(),)))
    bench.assign(assignment())
    return bench


def fetches(bench):
    return [effect.fetch for effect in bench.effects if isinstance(effect, PrepareRun)]


def test_a_task_with_files_starts_once_they_are_in_place():
    bench = preparing()
    assert (bench.status, bench.starts) == ("pending", [])
    bench.tell(RunPrepared(bench.run()))
    assert [start.run for start in bench.starts] == [bench.run()]


def test_a_task_that_is_being_prepared_stops_at_once():
    bench = preparing()
    assert bench.assign(assignment(order="stop")).effects == (ReleaseRun("a.1"),)
    bench.tell(RunPrepared("a.1"))
    assert (bench.status, bench.starts) == ("complete", [])


def test_a_new_agent_prepares_a_task_again_but_for_its_artifacts():
    bench = preparing()
    bench.tell(RunFetched(bench.run()))
    bench.crash()
    bench.tell(RunsListed(()))
    bench.assign_all(assignment())
    assert (fetches(bench), bench.state().restarts) == ([False], 0)


def test_a_failed_download_is_tried_again_by_the_restart_policy():
    bench = preparing()
    bench.tell(RunFailed(bench.run(), "Failed Artifact Download", "No answer", transient=True))
    bench.wait(5)
    assert fetches(bench) == [True, True]


@pytest.mark.parametrize(
    ("memory_max_mb", "config", "words"),
    [
        (0, {}, "more than its 100 MB of memory"),
        (500, {}, "more than its 500 MB of memory"),
        (500, {"memory_hard_limit": 700}, "more than its 700 MB of memory"),
        (-1, {"memory_hard_limit": "700"}, "more than its 700 MB of memory"),
        (0, {"memory_hard_limit": "${meta.most}"}, "more than its memory_hard_limit"),
        (-1, {}, "more memory than its node had left"),
    ],
)
def test_a_kill_for_lack_of_memory_names_the_limit_that_held(memory_max_mb, config, words):
    resources = Resources(memory_mb=100, memory_max_mb=memory_max_mb)
    bench = Bench(job(resources=resources, config=config)).launch()
    bench.tell(RunEnded(bench.run(), START_NS, bench.now_ns, 137, 9, out_of_memory=True))
    [killed] = (event for event in bench.state().events if event.oom_killed)
    assert killed.message.endswith(f"OOM Killed: it needed {words}")
