import pytest

from roost.model.record import SECOND
from tests.runner.bench import Bench, assignment, job, policy


def test_a_failed_task_stops_its_sibling_and_only_then_is_the_allocation_failed():
    bench = Bench(job("main", "side", restart=policy(0))).launch()
    bench.exits(1)
    assert [stop.run for stop in bench.stops] == [bench.run("side")]
    assert bench.status == "running"
    bench.exits(130, "side")
    assert bench.status == "failed"
    assert "Sibling Task Failed" in bench.events("side")
    assert not bench.state("side").failed


def test_a_batch_task_that_is_done_leaves_its_sibling_running():
    bench = Bench(job("main", "side", type="batch")).launch()
    bench.exits(0)
    assert (bench.status, bench.stops) == ("running", [])


def test_the_signal_waits_for_the_groups_and_the_tasks_shutdown_delay():
    bench = Bench(job(group_delay_ns=2 * SECOND, shutdown_delay_ns=3 * SECOND)).launch()
    bench.assign(assignment(order="stop"))
    bench.wait(4.9)
    assert bench.stops == []
    bench.wait(0.1)
    assert len(bench.stops) == 1


def test_a_shutdown_delay_can_be_skipped_after_it_has_begun():
    bench = Bench(job(shutdown_delay_ns=60 * SECOND)).launch()
    bench.assign(assignment(order="stop"))
    bench.assign(assignment(order="stop", skip_shutdown_delay=True))
    assert len(bench.stops) == 1


def test_an_update_in_place_touches_no_process_and_applies_to_the_next_start():
    bench = Bench().launch()
    bench.job = job(meta={"version": "2"})
    assert bench.assign(assignment()).effects == ()
    bench.exits(1)
    bench.wait(5)
    assert [start.task.meta for start in bench.starts] == [{}, {"version": "2"}]


def test_a_waiting_allocation_starts_when_told_to_run():
    bench = Bench()
    bench.assign(assignment(order="wait"))
    bench.wait(600)
    assert (bench.status, bench.starts) == ("pending", [])
    bench.assign(assignment())
    assert len(bench.starts) == 1


@pytest.mark.parametrize("order", ["stop", "lost", "ended"])
def test_there_is_no_way_back_from_a_stop(order):
    bench = Bench().launch()
    bench.assign(assignment(order=order))
    bench.exits(0)
    bench.assign(assignment())
    bench.wait(600)
    assert (bench.status, len(bench.starts), bench.deleted) == ("complete", 1, [])
