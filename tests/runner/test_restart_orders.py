"""A restart that comes in an assignment."""

from roost.model.job import Service
from roost.model.messages import RestartOrder
from roost.runner.events import RunsListed
from tests.runner.bench import Bench, assignment, job, with_group


def order(id="r1", task=""):
    return assignment(restart=RestartOrder(id, task))


def test_an_order_is_reported_only_once_the_old_process_has_ended():
    bench = Bench().launch()
    bench.assign(order())
    assert (len(bench.stops), bench.reports["a"].restarted) == (1, "")

    bench.exits(130)
    assert (bench.reports["a"].restarted, bench.reports["a"].passing) == ("r1", False)
    bench.started()
    assert (bench.reports["a"].passing, bench.state().failures) == (True, 0)


def test_an_order_is_obeyed_once_though_the_agent_restarts_and_hears_it_again():
    bench = Bench().launch()
    bench.assign(order())
    bench.exits(130)
    bench.started()
    run = bench.run()

    bench.crash()
    bench.tell(RunsListed((run,)))
    bench.assign_all(assignment())
    bench.assign_all(order())
    assert (bench.stops, bench.reports["a"].restarted) == ([], "r1")

    bench.assign(order("r2"))
    assert [stop.run for stop in bench.stops] == [run]


def test_an_agent_that_died_before_the_stop_still_makes_it():
    bench = Bench().launch()
    run = bench.run()
    bench.assign(order())

    bench.crash()
    bench.tell(RunsListed((run,)))
    assert [stop.run for stop in bench.stops] == [run]


def test_an_order_for_one_task_leaves_the_others():
    bench = Bench(job("app", "proxy")).launch()
    bench.assign(order(task="proxy"))
    assert [stop.run for stop in bench.stops] == [bench.run("proxy")]


def test_an_ordered_restart_leaves_traffic_before_it_signals():
    bench = Bench(with_group(job(), services=(Service(name="web"),))).launch()
    bench.assign(order())
    assert (bench.stops, bench.reports["a"].services) == ([], ())

    bench.withdrawn()
    assert len(bench.stops) == 1
