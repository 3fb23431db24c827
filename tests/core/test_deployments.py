import pytest

from roost.model import commands
from roost.model.commands import Refused
from tests.core.world import NO_RESCHEDULE, ONE_PER_NODE, group, ids, job, on, retry


def release(number, count=3, **update):
    return job(count=count, release=number, Update=update, ReschedulePolicy=retry())


def test_a_rolling_update_takes_no_more_than_max_parallel_out_of_service(three):
    three.deploy(release(1, count=5))
    three.submit(release(2, count=5, MaxParallel=2))
    seen = []
    while True:
        seen.append(sum(not each.health.verdict for each in three.live()))
        if not three.obey():
            break
    assert max(seen) == 2
    assert (three.versions_of(), three.deployment().status) == ([1] * 5, "successful")


def test_a_change_that_tasks_cannot_see_is_made_in_place_and_judged_again(three):
    old = three.deploy(job(count=2))
    three.submit(job(count=2, RestartPolicy={"Attempts": 7}))
    assert (ids(three.live()), three.deployment().status) == (ids(old), "running")
    three.settle()
    assert three.deployment().status == "successful"


def test_a_verdict_from_an_earlier_deployment_does_not_count(three):
    (allocation,) = three.deploy(job())
    late = three.report_of(allocation, "running", healthy=True)
    three.submit(job(RestartPolicy={"Attempts": 7}))
    three.do(late)
    assert three.deployment().status == "running"


def test_a_new_constraint_moves_only_the_allocations_that_break_it(three):
    old = three.deploy(job(count=3))
    new = three.deploy(job(count=3, Constraints=on("n1", "n2")))
    assert set(three.nodes_of()) == {"n1", "n2"}
    assert len(ids(old) & ids(new)) == 2


def test_distinct_hosts_added_later_parts_the_allocations(world):
    world.add_nodes("n1")
    world.deploy(job(count=2))
    world.add_nodes("n2")
    world.deploy(job(count=2, Constraints=ONE_PER_NODE))
    assert world.nodes_of() == ["n1", "n2"]


def test_u1_a_version_that_fits_nowhere_stops_nothing_and_fails_with_the_reason(three):
    old = three.deploy(job(count=2))
    three.submit(job(count=2, memory=5000))
    three.wait("9m59s")
    assert three.deployment().status == "running"
    three.wait("1s")
    assert three.deployment().status == "failed"
    assert "3 short of memory" in three.deployment().description
    assert three.live() == old


def test_u1_each_healthy_allocation_restarts_the_deadline(three):
    three.submit(job(count=2))
    three.wait("9m")
    three.report("running", three.live()[0], healthy=True)
    three.wait("9m")
    assert three.deployment().status == "running"
    three.restart()
    three.wait("1m")
    assert three.deployment().status == "failed"


def test_without_a_progress_deadline_the_first_unhealthy_allocation_fails_it(three):
    three.submit(release(1, ProgressDeadline=0))
    three.report("running", three.live()[0], healthy=False)
    assert three.deployment().status == "failed"


def test_a_first_deployment_that_timed_out_is_still_placed_when_there_is_room(world):
    world.submit(job())
    world.wait("1h")
    world.add_nodes("n1")
    assert (world.deployment().status, world.nodes_of()) == ("failed", ["n1"])


def test_a_failed_deployment_replaces_nothing_more_and_a_lost_slot_keeps_its_version(three):
    three.deploy(release(1))
    three.submit(release(2))
    three.settle(healthy=False)
    three.wait("10m")
    assert (three.deployment().status, three.versions_of()) == ("failed", [1, 0, 0])
    three.do(commands.StopAllocation(three.live()[2].id))
    assert three.versions_of() == [1, 0, 0]


def test_the_next_version_replaces_the_broken_allocation_first(three):
    three.deploy(release(1))
    three.submit(release(2))
    three.settle(healthy=False)
    three.submit(release(3))
    assert three.versions_of() == [2, 0, 0]


def test_u2_an_auto_revert_commits_with_the_failure_and_has_its_own_deployment(three):
    old = three.deploy(release(1))
    three.submit(release(2, AutoRevert=True))
    three.settle(healthy=False)
    three.now_ns = three.core.next_timer_ns
    three.step()
    assert (three.deployments()[1].status, three.version().number) == ("failed", 2)
    three.settle()
    assert [each.status for each in three.deployments()] == ["successful", "failed", "successful"]
    assert len(ids(old) & ids(three.live())) == 2


def test_nomad_3525_a_revert_that_fails_too_is_the_last(three):
    three.deploy(release(1, AutoRevert=True))
    three.submit(release(2, AutoRevert=True))
    for _ in range(4):
        three.settle(healthy=False)
        three.wait("10m")
    assert three.version().number == 2
    assert "not reverting" in three.deployment().description


def test_canaries_run_beside_the_old_allocations_without_a_deadline_until_promoted(three):
    old = three.deploy(release(1))
    three.deploy(release(2, Canary=2))
    three.wait("24h")
    canaries = three.live(canary=True)
    assert (three.live(canary=False), len(canaries)) == (old, 2)
    assert set(three.deployment().groups["g"].canary_ids) == ids(canaries)
    three.promote()
    three.settle()
    assert (three.versions_of(), three.deployment().status) == ([1, 1, 1], "successful")
    assert ids(canaries) < ids(three.live())


def test_blue_green_switches_everything_in_the_commit_that_promotes(three):
    three.deploy(release(1))
    three.deploy(release(2, Canary=3))
    three.promote()
    assert (three.versions_of(), three.deployment().status) == ([1, 1, 1], "successful")


def test_canaries_beyond_the_count_go_at_promotion(three):
    three.deploy(release(1, count=1))
    three.deploy(release(2, count=1, Canary=3, AutoPromote=True))
    assert (three.versions_of(), three.deployment().status) == ([1], "successful")


def test_auto_promotion_waits_for_every_groups_canaries(three):
    def both(number):
        update = {"Canary": 1, "AutoPromote": True}
        return job(groups=[group(name, release=number, Update=update) for name in "ab"])

    three.deploy(both(1))
    three.submit(both(2))
    first, second = three.live(canary=True)
    three.report("running", first, healthy=True)
    assert len(three.live()) == 4
    three.report("running", second, healthy=True)
    assert ids(three.live()) == ids([first, second])


def test_canaries_that_are_not_healthy_cannot_be_promoted(three):
    three.deploy(release(1))
    three.submit(release(2, Canary=1))
    with pytest.raises(Refused, match="0 of 1 healthy canaries"):
        three.promote()


def test_a_canarys_replacement_is_a_canary(three):
    three.deploy(release(1))
    three.submit(release(2, Canary=1))
    (first,) = three.live(canary=True)
    three.fail(first)
    three.wait("5s")
    assert [each.previous_id for each in three.live(canary=True)] == [first.id]


@pytest.mark.parametrize("end", ["newer version", "failed"])
def test_canaries_are_stopped_with_their_deployment(three, end):
    old = three.deploy(release(1))
    three.deploy(release(2, Canary=1))
    if end == "failed":
        three.do(commands.FailDeployment(three.deployment().id))
    else:
        three.submit(release(1))
    assert ids(three.live()) == ids(old)


def test_scaling_cannot_sweep_away_an_operators_decision(three):
    three.deploy(release(1))
    three.deploy(release(2, Canary=1))
    with pytest.raises(Refused, match="active deployment"):
        three.scale(5)


def test_a_paused_deployment_replaces_nothing_and_has_no_deadline(three):
    three.deploy(release(1))
    three.submit(release(2))
    three.pause()
    three.settle()
    three.wait("1h")
    assert (three.versions_of(), three.deployment().status) == ([1, 0, 0], "paused")
    three.pause(False)
    three.settle()
    assert three.deployment().status == "successful"


def test_a_new_version_gives_a_slot_that_had_given_up_another_try(three):
    three.fail(*three.deploy(job(ReschedulePolicy=NO_RESCHEDULE)))
    assert three.status() == "dead"
    three.deploy(job(release=2, ReschedulePolicy=NO_RESCHEDULE))
    assert three.deployment().status == "successful"


def test_a_change_in_place_does_not_make_its_allocations_fair_game(three):
    three.deploy(release(1))
    three.scale(4)
    three.submit(release(2, count=4))
    assert three.versions_of() == [1, 1, 1, 2]


def test_an_operator_may_judge_health(three):
    three.submit(release(1, count=2, HealthCheck="manual"))
    three.settle(healthy=None)
    three.do(commands.JudgeAllocations(three.deployment().id, healthy=tuple(ids(three.live()))))
    assert three.deployment().status == "successful"


def test_moby_40797_a_canary_that_can_never_fit_shows_in_the_plan_and_fails_with_the_reason(world):
    def lonely(number):
        return job(release=number, Update={"Canary": 1}, Constraints=ONE_PER_NODE)

    world.add_nodes("n1")
    old = world.deploy(lonely(1))
    assert world.plan(lonely(2)).evaluation.shortfalls["g"].filtered == {"distinct_hosts": 1}
    world.submit(lonely(2))
    world.wait("10m")
    assert "ruled out by distinct_hosts" in world.deployment().description
    assert world.live() == old


def test_moby_29676_a_job_is_unchanged_whatever_the_order_of_its_maps(three):
    three.add_volume("n1")
    three.add_volume("n1", "logs")

    def shuffled(order):
        volumes = {name: {"Type": "host", "Source": name} for name in ["data", "logs"][::order]}
        return job(Volumes=volumes, task={"Env": dict.fromkeys("ABC"[::order], "x")})

    before = three.deploy(shuffled(1))
    assert (three.deploy(shuffled(-1)), three.version().number) == (before, 0)
