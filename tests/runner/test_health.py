from roost.model.messages import HealthWatch
from roost.model.record import SECOND
from roost.runner.events import RunsListed
from tests.runner.bench import Bench, assignment, job, policy


def watch(id="w1"):
    return HealthWatch(id, use_checks=True, min_healthy_ns=10 * SECOND, deadline_ns=60 * SECOND)


def verdict(bench):
    health = bench.reports["a"].health
    return health and (health.watch_id, health.healthy)


def test_it_is_healthy_once_the_last_task_has_run_long_enough():
    bench = Bench(job("main", "slow"))
    bench.assign(assignment(watch=watch()))
    bench.started()
    bench.wait(20)
    bench.started("slow")
    bench.wait(9.9)
    assert verdict(bench) is None
    bench.wait(0.1)
    assert verdict(bench) == ("w1", True)


def test_a_restart_begins_the_count_anew():
    bench = Bench().launch(watch=watch())
    bench.wait(9)
    bench.exits(1)
    bench.wait(5)
    bench.started()
    bench.wait(9.9)
    assert verdict(bench) is None
    bench.wait(0.1)
    assert verdict(bench) == ("w1", True)


def test_a_failed_task_is_unhealthy_at_once():
    bench = Bench(job(restart=policy(0))).launch(watch=watch())
    bench.exits(1)
    assert (verdict(bench), bench.events()[-1]) == (("w1", False), "Alloc Unhealthy")


def test_a_task_that_starts_too_late_is_unhealthy_at_the_deadline_and_runs_on():
    bench = Bench()
    bench.assign(assignment(watch=watch()))
    bench.wait(55)
    bench.started()
    bench.wait(60)
    assert (verdict(bench), bench.status) == (("w1", False), "running")
    assert "healthy_deadline of 1m0s" in bench.state().events[-1].message


def test_the_deadline_does_not_run_while_the_allocation_waits_for_its_predecessor():
    bench = Bench()
    bench.assign(assignment(order="wait", watch=watch()))
    bench.wait(600)
    bench.launch(watch=watch()).wait(10)
    assert verdict(bench) == ("w1", True)


def test_the_deadline_does_not_run_while_the_node_is_down():
    bench = Bench().launch(watch=watch())
    bench.now_ns += 600 * SECOND
    bench.crash()
    bench.tell(RunsListed(()))
    bench.assign_all(assignment(watch=watch()))
    bench.started()
    bench.wait(10)
    assert verdict(bench) == ("w1", True)


def test_a_new_watch_is_judged_afresh():
    bench = Bench().launch(watch=watch())
    bench.wait(100)
    bench.assign(assignment(watch=watch("w2")))
    bench.wait(9.9)
    assert verdict(bench) == ("w1", True)
    bench.wait(0.1)
    assert verdict(bench) == ("w2", True)


def test_a_stopped_allocation_is_not_judged():
    bench = Bench().launch(watch=watch())
    bench.assign(assignment(order="stop", watch=watch()))
    bench.wait(600)
    assert verdict(bench) is None
