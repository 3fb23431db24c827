import pytest

from roost.model.job import Check, CheckRestart, Service, Template
from roost.model.record import SECOND
from roost.runner.events import RestartAsked, RunPrepared, RunsListed
from roost.runner.withdrawal import SERVER_PATIENCE_NS
from tests.runner.bench import Bench, assignment, job, with_group
from tests.runner.test_checks import answer
from tests.runner.test_services import names
from tests.runner.wired import WiredBench

RESTART = RestartAsked("a", ("main",), "asked")
WEB = Service(name="web", port="80")


def serving():
    bench = WiredBench(services=(WEB,)).up()
    bench.surveyed()
    assert (bench.ready, names(bench)) == (True, ["web"])
    return bench


def test_a_task_is_signalled_only_when_every_node_knows_and_its_connections_are_over():
    bench = serving()
    bench.tell(RESTART)
    bench.wait(3)
    assert (bench.ready, names(bench), bench.stops) == (False, [], [])
    bench.withdrawn()
    bench.surveyed(busy=True)
    bench.wait(1)
    assert bench.stops == []
    bench.surveyed(busy=False)
    assert len(bench.stops) == 1

    bench.exits(0)
    assert (bench.ready, names(bench)) == (False, [])
    bench.started()
    bench.surveyed()
    assert (bench.ready, names(bench)) == (True, ["web"])


@pytest.mark.parametrize("cause", ["request", "check"])
def test_both_shutdown_delays_follow_the_withdrawal(cause):
    limit = CheckRestart(limit=1, grace_ns=0)
    check = Check(type="tcp", interval_ns=SECOND, check_restart=limit)
    spec = job(group_delay_ns=2 * SECOND, shutdown_delay_ns=3 * SECOND)
    bench = Bench(with_group(spec, services=(Service(name="web", checks=(check,)),))).launch()
    if cause == "check":
        answer(bench, "critical")
    else:
        bench.tell(RESTART)
    bench.withdrawn()
    bench.wait(4.9)
    assert (names(bench), bench.stops) == ([], [])
    bench.wait(0.1)
    assert len(bench.stops) == 1


def test_without_a_server_the_wait_ends_by_itself_under_a_new_agent_too():
    bench = Bench(job(services=(WEB,))).launch()
    bench.tell(RESTART)
    bench.crash()
    bench.tell(RunsListed((bench.run(),)))
    assert (names(bench), bench.stops) == ([], [])
    bench.wait(SERVER_PATIENCE_NS / SECOND)
    assert len(bench.stops) == 1


def test_the_word_about_an_earlier_restart_does_not_count_for_the_next():
    bench = Bench(job(services=(WEB,))).launch()
    bench.tell(RESTART)
    bench.withdrawn()
    bench.exits(0)
    bench.started()
    bench.wait(1)
    bench.tell(RESTART)
    assert len(bench.stops) == 1


def test_a_task_that_exits_meanwhile_starts_again_at_once():
    bench = serving()
    bench.tell(RESTART)
    bench.exits(0)
    assert (len(bench.starts), bench.reports["a"].withdrawal) == (2, 0)


def test_a_groups_service_that_names_another_task_stays():
    services = (Service(name="mine", task="main"), Service(name="theirs", task="other"))
    bench = Bench(with_group(job("main", "other"), services=services)).launch()
    bench.tell(RESTART)
    assert names(bench) == ["theirs"]


@pytest.mark.parametrize(
    ("call", "listed"),
    [
        ('nomadService "web"', ["web"]),
        ('service "leader.web|any"', ["web"]),
        ('nomadService "web-db"', []),
        ('nomadVar "web"', []),
    ],
)
def test_a_task_that_restarts_when_its_peers_change_does_not_set_itself_off(call, listed):
    template = Template(data=f"{{{{ range {call} }}}}{{{{ end }}}}", change_mode="restart")
    bench = Bench(with_group(job(templates=(template,)), services=(WEB,)))
    bench.assign(assignment())
    bench.tell(RunPrepared(bench.run()))
    bench.started()
    bench.tell(RESTART)
    assert names(bench) == listed
