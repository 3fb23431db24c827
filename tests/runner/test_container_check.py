import pytest
from msgspec.structs import replace

from roost.model.job import Service
from roost.model.messages import HealthWatch
from roost.model.record import SECOND
from roost.model.stack import STACK_META
from roost.runner.events import Probe, Probed, RunsListed
from roost.runner.records import ImageCheck
from tests.runner.contained import ImageBench, image_job
from tests.runner.test_checks import shown
from tests.runner.wired import WiredBench

WATCH = HealthWatch("w", True, 3 * SECOND, 20 * SECOND)
CHECK = ImageCheck(("CMD", "ping", "-q"), interval_ns=SECOND, timeout_ns=7 * SECOND, retries=2)


def checked(check=CHECK, watch=None, **settings):
    return ImageBench(image_job(**settings)).up(watch, healthcheck=check)


def answer(bench, *statuses):
    """One probe a second."""
    for status in statuses:
        bench.tell(Probed("a", bench.asked(Probe)[-1].number, status, "no database"))
        bench.wait(1)


def command(bench):
    return [(each.check.command, *each.check.args) for each in bench.asked(Probe)]


@pytest.mark.parametrize(
    ("own", "commands"),
    [
        ({}, [("ping", "-q")]),
        ({"healthcheck": [{"retries": 9}]}, [("ping", "-q")]),
        ({"healthcheck": [{"test": ["CMD", "own"]}]}, [("own",)]),
        ({"healthcheck": {"test": ["CMD-SHELL", "a | b"]}}, [("/bin/sh", "-c", "a | b")]),
        ({"healthcheck": [{"test": "a | b"}]}, [("/bin/sh", "-c", "a | b")]),
        ({"healthcheck": [{"test": ["NONE"]}]}, []),
        ({"healthcheck": [{"disable": True}]}, []),
        ({"healthcheck": [{"disable": "false"}]}, [("ping", "-q")]),
        ({"healthchecks": [{"disable": True}]}, []),
    ],
)
def test_the_tasks_config_overrides_its_images_check(own, commands):
    assert command(checked(config=own)) == commands


def test_an_images_shell_variables_are_not_taken_for_references():
    bench = checked(ImageCheck(("CMD-SHELL", "ping ${PORT}")))
    assert command(bench) == [("/bin/sh", "-c", "ping $${PORT}")]


@pytest.mark.parametrize("interval", ["0s", "-1s", "soon", "${NOMAD_META_interval}", None, [1]])
def test_a_setting_that_gives_no_time_is_the_images_and_else_dockers(interval):
    own = {"interval": interval, "timeout": "2s", "retries": interval}
    bench = checked(replace(CHECK, retries=-1), config={"healthcheck": [own]})
    check = bench.asked(Probe)[0].check
    assert (check.interval_ns, check.timeout_ns) == (SECOND, 2 * SECOND)
    assert check.failures_before_critical == 3


def test_a_batch_task_has_a_check_only_if_it_asks_for_one():
    assert command(checked(type="batch")) == []
    assert command(checked(type="batch", config={"healthcheck": [{"retries": 1}]})) != []


def test_a_container_without_a_check_is_passing_while_it_runs():
    bench = checked(ImageCheck())
    assert (bench.report.passing, command(bench)) == (True, [])
    bench.exits(1)
    assert not bench.report.passing


def test_it_is_passing_listed_and_healthy_only_once_its_check_has_passed():
    bench = checked(
        replace(CHECK, start_period_ns=60 * SECOND), WATCH, services=(Service(name="web"),)
    )
    answer(bench, *["critical"] * 8)
    assert (bench.report.passing, bench.report.services, bench.report.health) == (False, (), None)
    assert bench.stops == []
    answer(bench, "passing")
    assert (bench.report.passing, len(bench.report.services), bench.report.health) == (
        True,
        1,
        None,
    )
    answer(bench, "passing", "passing")
    assert bench.report.health.healthy


def test_a_check_that_never_passes_is_named_at_the_deadline():
    bench = checked(replace(CHECK, start_period_ns=60 * SECOND), WATCH)
    answer(bench, *["critical"] * 20)
    assert bench.report.health.healthy is False
    assert 'check of the task "main" (last output: no database)' in bench.state().events[-1].message


def test_failures_in_a_row_restart_the_container_even_if_it_then_exits_cleanly():
    bench = checked()
    answer(bench, "passing", "critical", "passing", "critical")
    assert (bench.report.passing, bench.stops) == (True, [])
    answer(bench, "critical")
    assert (bench.report.passing, len(bench.stops)) == (False, 1)
    assert "says that the container is unhealthy" in bench.state().events[-2].message
    bench.exits(0)
    assert (bench.state().restarts, bench.state().failures) == (1, 1)
    assert bench.state().events[-2].message.startswith("Exit Code: 0, stopped since the health")


def test_a_success_ends_the_start_period():
    bench = checked(replace(CHECK, start_period_ns=60 * SECOND))
    answer(bench, "passing", "critical", "critical")
    assert len(bench.stops) == 1


def test_within_its_first_interval_it_is_tried_often_and_no_failure_counts():
    bench = checked(ImageCheck(CHECK.test, retries=1))
    for _ in range(6):
        answer(bench, "critical")
        bench.wait(4)
    assert (len(command(bench)), shown(bench)) == (7, ["pending"])
    answer(bench, "critical")
    assert shown(bench) == ["failure"]


def test_a_new_agent_takes_nothing_away_and_grants_no_new_start_period():
    bench = checked(replace(CHECK, start_period_ns=5 * SECOND), services=(Service(name="web"),))
    answer(bench, *["passing"] * 6)
    bench.crash()
    bench.tell(RunsListed((bench.run(),)))
    assert (bench.report.passing, len(bench.report.services)) == (True, 1)
    answer(bench, "critical", "critical")
    bench.withdrawn()
    assert len(bench.stops) == 1


def in_stack(watch=None, **settings):
    spec = replace(image_job(**settings), meta={STACK_META: "s"})
    return ImageBench(spec).up(watch, healthcheck=CHECK)


def test_a_run_that_has_never_passed_is_left_to_finish_its_start():
    bench = checked(watch=WATCH)
    answer(bench, *["critical"] * 30)
    assert (bench.report.health.healthy, bench.stops) == (False, [])
    answer(bench, "passing")
    bench.exits(1)
    bench.wait(5)
    bench.started()
    answer(bench, *["critical"] * 30)
    bench.crash()
    bench.tell(RunsListed((bench.run(),)))
    answer(bench, *["critical"] * 30)
    assert bench.stops == []


def test_a_batch_task_is_not_restarted_by_the_check_that_it_asks_for():
    bench = checked(type="batch", config={"healthcheck": [{"retries": 1}]})
    answer(bench, "passing", "critical", "critical")
    assert (shown(bench), bench.stops) == (["failure"], [])


@pytest.mark.parametrize(("said", "stops"), [("", 0), ("report", 0), ("ignore", 0), ("restart", 1)])
def test_a_stacks_container_is_restarted_only_where_the_stack_says_so(said, stops):
    bench = in_stack(on_unhealthy=said)
    answer(bench, "passing", "critical", "critical")
    assert len(bench.stops) == stops


def test_with_dockers_default_timing_a_rollback_is_due_after_ninety_seconds():
    watch = HealthWatch("w", True, 5 * SECOND, 600 * SECOND, fails_fast=True)
    bench = checked(ImageCheck(CHECK.test), watch)
    for _ in range(90):
        answer(bench, "critical")
    assert bench.report.health is None
    answer(bench, "critical")
    assert (bench.report.health.healthy, bench.stops) == (False, [])
    assert "says that the container is unhealthy" in bench.state().events[-1].message


def test_a_one_shots_check_rolls_nothing_back():
    bench = in_stack(replace(WATCH, fails_fast=True), on_unhealthy="ignore")
    answer(bench, *["critical"] * 30)
    assert (bench.report.health.healthy, bench.stops) == (True, [])


def test_a_member_of_the_overlay_is_ready_only_once_its_check_has_passed():
    spec = image_job(config={"network_mode": "", "healthcheck": [{"test": "ping"}]})
    bench = WiredBench(tasks=spec.groups[-1].tasks).up()
    assert not bench.ready
    answer(bench, "passing")
    assert bench.ready
