import pytest
from msgspec.structs import replace

from roost.model.job import Check, CheckRestart, Service
from roost.model.messages import HealthWatch
from roost.model.record import SECOND
from roost.runner.events import Probe, Probed, RunsListed
from tests.runner.bench import Bench, assignment, job, with_group

WATCH = HealthWatch("w", True, 3 * SECOND, 10 * SECOND)


def services(**settings):
    check = Check(**{"name": "up", "type": "http", "interval_ns": SECOND} | settings)
    return (Service(name="web", checks=(check,)),)


def checked(watch=WATCH, **settings):
    return Bench(job(services=services(**settings))).launch(watch=watch)


def probes(bench):
    return [effect for effect in bench.effects if isinstance(effect, Probe)]


def answer(bench, *statuses):
    """One probe a second."""
    for status in statuses:
        bench.tell(Probed("a", probes(bench)[-1].number, status, "said\nthis", 500))
        bench.wait(1)


def shown(bench):
    return [result.status for result in bench.runner.check_results("a")]


def health(bench):
    return bench.reports["a"].health and bench.reports["a"].health.healthy


def test_a_check_has_one_probe_out_at_a_time_and_an_outcome_that_changes_nothing_is_not_stored():
    bench = checked(watch=None, initial_status="passing")
    bench.wait(5)
    [probe] = probes(bench)
    actions = bench.tell(Probed("a", probe.number, "passing"))
    assert (actions.store, actions.reports, shown(bench)) == ((), (), ["success"])
    bench.wait(1)
    assert len(probes(bench)) == 2


def test_health_needs_the_checks_to_pass_for_the_whole_of_min_healthy_time():
    bench = checked()
    answer(bench, "passing", "passing", "critical", "passing", "passing")
    assert health(bench) is None
    answer(bench, "passing")
    assert health(bench) is True


def test_the_unhealthy_event_names_the_check_and_its_last_output():
    bench = checked()
    answer(bench, *["critical"] * 10)
    assert health(bench) is False
    message = bench.state().events[-1].message
    assert 'check "up" of the service "web" (last output: HTTP 500: said this)' in message


@pytest.mark.parametrize(
    ("watch", "settings", "status", "healthy"),
    [
        (replace(WATCH, use_checks=False), {}, "critical", True),
        (WATCH, {"on_update": "ignore"}, "critical", True),
        (WATCH, {"on_update": "ignore_warnings"}, "warning", True),
        (WATCH, {"on_update": "ignore_warnings"}, "critical", None),
        (WATCH, {}, "warning", None),
    ],
)
def test_what_holds_up_an_update(watch, settings, status, healthy):
    bench = checked(watch, **settings)
    answer(bench, *[status] * 4)
    assert health(bench) is healthy


def test_a_status_changes_only_after_enough_outcomes_in_a_row():
    bench = checked(initial_status="passing", success_before_passing=2, failures_before_critical=2)
    seen = []
    for status in ("critical", "passing", "critical", "critical", "passing", "passing"):
        answer(bench, status)
        seen += shown(bench)
    assert seen == ["success", "success", "success", "failure", "failure", "success"]


def test_check_restart_counts_failures_in_a_row_after_its_grace_and_uses_an_attempt():
    bench = checked(None, check_restart=CheckRestart(limit=2, grace_ns=2 * SECOND))
    answer(bench, "critical", "critical", "critical", "passing", "critical")
    assert not bench.stops
    answer(bench, "critical")
    bench.withdrawn()
    assert len(bench.stops) == 1
    bench.exits(0)
    assert bench.events()[-4:] == ["Restart Signaled", "Killing", "Terminated", "Restarting"]
    assert (bench.state().failures, "attempt 1 of 2" in bench.state().events[-1].message) == (
        1,
        True,
    )
    bench.wait(5)
    bench.started()
    answer(bench, "critical", "critical", "critical")
    bench.withdrawn()
    assert len(bench.stops) == 1


@pytest.mark.parametrize("ignore", [False, True])
def test_a_warning_restarts_unless_it_is_ignored(ignore):
    bench = checked(None, check_restart=CheckRestart(limit=1, grace_ns=0, ignore_warnings=ignore))
    answer(bench, "warning")
    bench.withdrawn()
    assert bool(bench.stops) is not ignore


@pytest.mark.parametrize(("task", "count"), [("", 2), ("two", 1)])
def test_a_groups_check_restarts_its_task_or_all_after_the_groups_shutdown_delay(task, count):
    given = services(task=task, check_restart=CheckRestart(limit=1, grace_ns=0))
    spec = with_group(job("one", "two", group_delay_ns=2 * SECOND), services=given)
    bench = Bench(spec).launch()
    answer(bench, "critical")
    bench.withdrawn()
    bench.wait(1)
    assert not bench.stops
    bench.wait(1)
    assert [stop.run for stop in bench.stops] == [bench.run("one"), bench.run("two")][-count:]


def test_an_outcome_from_an_earlier_run_is_dropped():
    bench = checked(None)
    [old] = probes(bench)
    bench.exits(1)
    bench.wait(5)
    bench.started()
    bench.tell(Probed("a", old.number, "passing"))
    assert shown(bench) == ["pending"]


def test_a_new_agent_and_an_update_in_place_probe_afresh():
    bench = checked(None)
    answer(bench, "passing")
    bench.crash()
    bench.tell(RunsListed((bench.run(),)))
    assert (shown(bench), len(probes(bench))) == (["pending"], 1)
    bench.job = job(services=services(path="/new"))
    bench.assign(assignment())
    assert probes(bench)[-1].check.path == "/new"
