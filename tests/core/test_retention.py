from roost.core import retention
from tests.core.world import NO_DEPLOYMENT, NO_RESCHEDULE, job, retry


def test_a_crash_loop_leaves_a_bounded_history(three):
    three.submit(job(ReschedulePolicy=retry(), Update=NO_DEPLOYMENT))
    for _ in range(150):
        three.fail(*three.live())
        three.wait("5s")
    kept = retention.PAST_ALLOCATIONS_PER_JOB + retention.PAST_ALLOCATIONS_PER_SLOT
    assert len(three.state.allocations) == kept + 1
    assert len(three.state.evaluations) == retention.EVALUATIONS_PER_JOB
    three.wait("5h")
    assert (len(three.state.allocations), len(three.state.evaluations)) == (1, 0)


def test_old_versions_go_but_not_the_last_stable_one_or_one_in_use(three):
    three.deploy(job(release=0))
    three.submit(job(release=1))
    three.settle(healthy=False)
    for number in range(2, 12):
        three.submit(job(release=number, memory=5000))
    kept = [11, 10, 9, 8, 7, 6, 1, 0]
    assert [each.number for each in three.state.history("default/web")] == kept
    assert [each.job_version for each in three.deployments()] == kept[::-1]


def test_time_does_not_revive_a_slot_that_failed_or_completed(three):
    three.fail(*three.deploy(job(ReschedulePolicy=NO_RESCHEDULE)))
    three.report("complete", three.deploy(job("batch", type="batch", count=2))[0])
    three.wait("100h")
    three.restart()
    assert (three.live(), [each.slot for each in three.live("batch")]) == ([], [1])


def test_a_finished_job_is_forgotten_entirely(three):
    three.deploy(job())
    three.stop()
    three.report("complete", *three.deploy(job("batch", type="batch")))
    three.wait("3h")
    assert len(three.state.jobs) == 2
    three.restart()
    three.wait("2h")
    left = {name for name, table in three.state.by_name.items() if table}
    assert left == {"clusters", "nodes", "pools", "networks", "namespaces", "tokens"}
    assert three.core.next_timer_ns is None


def test_a_node_that_stays_down_for_a_day_is_forgotten(three):
    three.silence("n1", "n2")
    three.wait("23h")
    three.revive("n2")
    three.restart()
    three.wait("1h")
    assert [node.id for node in three.state.nodes] == ["n2", "n3"]


def test_a_collection_leaves_a_deployments_counts_as_they_were(three):
    three.submit(job(ReschedulePolicy=retry()))
    three.fail(*three.live())
    three.wait("5s")
    three.collect_garbage()
    rollout = three.deployment().groups["g"]
    assert (len(three.allocations()), rollout.placed, rollout.unhealthy) == (1, 2, 1)
