import pytest

from roost.model.job import Disconnect
from roost.model.record import SECOND
from roost.runner.events import LimitRun, RunEnded, RunsListed, ServerHeard
from tests.runner.bench import START_NS, Bench, assignment, job, with_group


def limited(*names, **settings):
    disconnect = Disconnect(stop_on_client_after_ns=8 * SECOND)
    bench = Bench(with_group(job(*names, **settings), disconnect=disconnect))
    bench.assign(assignment())
    assert not bench.starts
    bench.tell(ServerHeard(SECOND))
    for name in names or ["main"]:
        bench.started(name)
    return bench


def test_a_run_starts_with_a_deadline_that_each_word_from_the_server_moves():
    bench = limited(kill_timeout_ns=SECOND)
    assert (bench.starts[0].deadline_ns, bench.runner.ping_interval_ns) == (9 * SECOND, 2 * SECOND)
    renewal = LimitRun(bench.run(), 11 * SECOND, "SIGINT", SECOND)
    actions = bench.tell(ServerHeard(3 * SECOND))
    assert (actions.effects, actions.store) == ((renewal,), ())


@pytest.mark.parametrize("type", ["service", "batch"])
def test_an_expired_run_loses_its_allocation_without_delay_or_failure(type):
    bench = limited("main", "side", type=type, group_delay_ns=60 * SECOND)
    bench.tell(RunEnded(bench.run(), START_NS, bench.now_ns, 0, expired=True))
    assert (bench.status, [stop.run for stop in bench.stops]) == ("running", [bench.run("side")])
    bench.exits(130, "side")
    assert (bench.status, bench.state("side").failures) == ("lost", 0)


def test_a_task_that_waited_to_restart_through_the_silence_is_lost_too():
    bench = limited()
    bench.exits(1)
    bench.tell(ServerHeard(9 * SECOND))
    assert bench.status == "lost"


def test_after_a_reboot_it_waits_for_a_server_however_long():
    bench = limited()
    bench.crash()
    bench.tell(RunsListed(()))
    bench.wait(3600)
    assert not bench.starts
    bench.tell(ServerHeard(0))
    assert len(bench.starts) == 1


def test_an_update_that_drops_the_setting_lifts_the_deadline():
    bench = limited()
    bench.job = job()
    bench.assign(assignment())
    [limit] = bench.tell(ServerHeard(2 * SECOND)).effects
    assert limit.deadline_ns is None
