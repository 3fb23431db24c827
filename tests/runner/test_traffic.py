from roost.model.job import Check, Service, Task
from roost.model.messages import HealthWatch
from roost.model.record import SECOND
from roost.model.resources import PortLease
from roost.runner.events import Probe, Probed, RunsListed, Survey
from roost.runner.traffic import PATIENCE_NS
from tests.runner.wired import WiredBench

HTTP = (PortLease("http", 8080, 8000),)
CHECKED = Service(name="web", port="http", checks=(Check(type="tcp", interval_ns=SECOND),))
IMAGE = (Task(name="main", driver="docker", config={"image": "web"}),)


def probed(bench, status):
    bench.tell(Probed("a", bench.asked(Probe)[-1].number, status))


def test_without_a_check_it_is_ready_once_something_listens():
    bench = WiredBench(services=(Service(name="admin", port="9000"),)).up(published=HTTP)
    assert bench.asked(Survey)[-1].ports == (8000, 9000)
    bench.surveyed(listening=False)
    bench.wait(1)
    assert not bench.ready
    bench.surveyed()
    assert bench.ready
    bench.exits(1)
    assert not bench.ready


def test_with_a_check_it_is_ready_while_that_passes():
    bench = WiredBench(services=(CHECKED,)).up(published=HTTP)
    seen = [bench.ready]
    for status in ("passing", "critical", "warning"):
        probed(bench, status)
        seen.append(bench.ready)
        bench.wait(1)
    assert seen == [False, True, False, True]
    assert bench.asked(Survey) == []


def test_a_new_agent_takes_nothing_out_of_the_balancer_until_a_check_fails():
    bench = WiredBench(services=(CHECKED,)).up(published=HTTP)
    probed(bench, "passing")
    bench.crash()
    assert bench.tell(RunsListed((bench.run(),))).reports[0].ready
    probed(bench, "critical")
    assert not bench.ready


def test_the_signal_waits_for_busy_connections():
    bench = WiredBench().up()
    bench.order("stop")
    bench.surveyed(busy=True)
    bench.wait(1)
    assert bench.stops == []
    bench.surveyed(busy=False)
    assert len(bench.stops) == 1


def test_the_signal_waits_ten_seconds_at_most():
    bench = WiredBench().up()
    bench.order("stop")
    bench.surveyed(busy=True)
    bench.wait(9.9)
    assert bench.stops == []
    bench.wait(0.1)
    assert len(bench.stops) == 1


def test_a_stop_that_skips_the_shutdown_delay_waits_for_no_connection():
    bench = WiredBench().up()
    bench.order("stop")
    bench.order("stop", skip_shutdown_delay=True)
    assert len(bench.stops) == 1


def test_a_replica_that_must_be_ready_is_not_healthy_before_it_listens():
    watch = HealthWatch("w", False, SECOND, 60 * SECOND, needs_ready=True)
    bench = WiredBench().up(published=HTTP, watch=watch)
    bench.surveyed(listening=False)
    bench.wait(5)
    assert bench.reports["a"].health is None
    bench.surveyed()
    assert bench.reports["a"].health.healthy


def stays_silent(bench):
    for _ in range(PATIENCE_NS // SECOND + 20):
        bench.surveyed(listening=False)
        bench.wait(1)


def test_one_that_offers_no_port_is_ready_as_soon_as_it_runs():
    bench = WiredBench(tasks=IMAGE, services=(Service(name="worker"),)).up()
    assert (bench.ready, bench.asked(Survey)) == (True, [])


def test_an_image_need_open_only_one_of_its_ports():
    benches = [WiredBench(**group).up(published=HTTP) for group in ({"tasks": IMAGE}, {})]
    assert [each.asked(Survey)[-1].one_will_do for each in benches] == [True, False]


def test_an_image_that_opens_none_of_its_ports_is_presumed_ready_until_it_does():
    bench = WiredBench(tasks=IMAGE).up(published=HTTP)
    bench.surveyed(listening=False)
    assert not bench.ready
    bench.wait(1)
    stays_silent(bench)
    assert (bench.ready, bench.reports["a"].presumed_ready) == (True, True)
    bench.surveyed()
    assert (bench.ready, bench.reports["a"].presumed_ready) == (True, False)


def test_nothing_is_presumed_of_a_program_nor_of_an_image_whose_predecessor_listened():
    watch = HealthWatch("w", False, SECOND, 600 * SECOND, needs_ready=True)
    program = WiredBench().up(published=HTTP)
    successor = WiredBench(tasks=IMAGE).up(published=HTTP, watch=watch)
    for bench in (program, successor):
        stays_silent(bench)
        assert not bench.ready
