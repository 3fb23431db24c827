import pytest

from roost.runner.events import FailAsked, RestartAsked, SignalAsked, SignalRun
from roost.runner.requests import Refused, restartable_tasks, running_tasks
from tests.runner.bench import Bench, assignment, job, policy
from tests.runner.test_lifecycle import CLEANUP, INIT, MAIN, in_phase, up


@pytest.mark.parametrize(("type", "code"), [("service", 130), ("batch", 0)])
def test_a_restart_on_request_needs_no_attempt_and_is_no_failure(type, code):
    bench = Bench(job(type=type, restart=policy(0))).launch()
    bench.tell(RestartAsked("a", ("main",), "Asked"))
    bench.exits(code)
    assert (len(bench.starts), bench.state().restarts, bench.state().failures) == (2, 1, 0)
    assert bench.events()[-4:] == ["Restart Signaled", "Killing", "Terminated", "Restarting"]


def test_restarting_all_tasks_goes_through_the_lifecycle_again():
    bench = up(MAIN, INIT, CLEANUP)
    tasks = restartable_tasks(bench.runner.allocations["a"], None, all_tasks=True)
    bench.tell(RestartAsked("a", tasks, "Asked"))
    assert in_phase(bench, "starting") == []
    for ending, code, following in (("main", 130, "init"), ("init", 0, "main")):
        bench.exits(code, ending)
        assert in_phase(bench, "starting") == [following]


def test_a_signal_goes_to_the_run_and_into_its_events():
    bench = Bench().launch()
    actions = bench.tell(SignalAsked("a", ("main",), "SIGHUP", "Asked"))
    assert (actions.effects, bench.events()[-1]) == ((SignalRun("a.1", "SIGHUP"),), "Signaling")


def test_a_task_that_is_made_to_fail_is_stopped_and_not_restarted():
    bench = Bench().launch()
    bench.tell(FailAsked("a", ("main",), "Template failed"))
    assert (bench.status, len(bench.stops)) == ("running", 1)
    bench.exits(0)
    assert (bench.status, len(bench.starts)) == ("failed", 1)


@pytest.mark.parametrize(("name", "reason"), [("init", "is not running"), ("x", "has no task")])
def test_what_does_not_run_is_refused(name, reason):
    with pytest.raises(Refused, match=reason):
        running_tasks(up(MAIN, INIT).runner.allocations["a"], name)


def test_an_allocation_that_is_stopping_is_not_restarted():
    bench = Bench().launch()
    bench.assign(assignment(order="stop"))
    with pytest.raises(Refused, match="stopping"):
        restartable_tasks(bench.runner.allocations["a"], None, all_tasks=False)
