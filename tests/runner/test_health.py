from roost.model.messages import HealthWatch
from roost.model.record import SECOND
from roost.runner.events import RunsListed
from tests.runner.bench import Bench, assignment, job, policy, with_group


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


def finishing(*names):
    return Bench(with_group(job(*names), may_finish=True)).launch(watch=watch())


def test_where_tasks_may_finish_a_clean_exit_is_complete_and_healthy_at_once():
    bench = finishing()
    bench.exits(0)
    assert (bench.status, verdict(bench)) == ("complete", ("w1", True))
    assert not bench.reports["a"].obeyed


def test_where_tasks_may_finish_a_failure_still_goes_to_the_restart_policy():
    bench = finishing()
    bench.exits(1)
    assert (bench.events()[-1], verdict(bench)) == ("Restarting", None)


def test_a_task_that_has_finished_holds_up_none_that_run_on():
    bench = finishing("main", "seed")
    bench.exits(0, "seed")
    bench.wait(10)
    assert (bench.status, bench.reports["a"].passing) == ("running", True)
    assert verdict(bench) == ("w1", True)


def test_to_be_stopped_is_not_to_finish():
    bench = finishing()
    bench.assign(assignment(order="stop", watch=watch()))
    bench.exits(0)
    assert (bench.reports["a"].obeyed, verdict(bench)) == (True, None)
