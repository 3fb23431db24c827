from itertools import permutations

import pytest

from roost.model import commands
from tests.core.world import World, group, job, on, prefers, rule, static_port

ALL = ["n1", "n2", "n3", "n4", "n5"]


@pytest.fixture
def five(world):
    world.add_nodes(*ALL)
    return world


def agent(release=1, update=(), **options):
    return job(type="system", release=release, Update=dict(update), **options)


def upgrade(world, update=(), **options):
    old = world.deploy(agent(1, {"MaxParallel": 9}))
    world.submit(agent(2, update, **options))
    return old


def on_version(world, number):
    live = world.live()
    return sorted(a.node_id for a in live if world.state.versions[a.job_index].number == number)


def rollout(world):
    return world.deployment().groups["g"]


@pytest.mark.parametrize("order", list(permutations(["fits-1", "fits-2", "excluded", "small"])))
def test_s1_nomad_26885_canaries_go_to_nodes_that_fit_in_any_order(order):
    world = World()
    for name in order:
        world.add_nodes(name, memory=50 if name == "small" else 1000)
    rules = {"Constraints": [rule("${node.unique.name}", "!=", "excluded")]}
    world.deploy(agent(1, **rules))
    world.deploy(agent(2, {"Canary": 50, "MaxParallel": 4}, **rules))
    assert len(on_version(world, 1)) == rollout(world).desired_canaries == 1
    world.promote()
    world.settle()
    assert (rollout(world).healthy, rollout(world).desired_total) == (2, 2)
    assert world.deployment().status == "successful"


def test_s1_the_outgoing_allocation_is_discounted(three):
    three.deploy(agent(1, memory=900))
    three.deploy(agent(2, memory=1000))
    assert on_version(three, 1) == ["n1", "n2", "n3"]


def test_s1_a_node_that_runs_the_old_version_but_lacks_room_gets_no_canary(three):
    three.deploy(job("hog", memory=800, Constraints=on("n1")))
    upgrade(three, {"Canary": 50, "MaxParallel": 3}, memory=500)
    assert (on_version(three, 1), rollout(three).desired_canaries) == (["n2"], 1)


def test_s2_a_stop_and_its_replacement_commit_together(three):
    three.deploy(agent())
    rows = three.step(commands.RegisterJob(agent(2))).batch.rows["allocations"].values()
    assert sorted((each.node_id, each.desired) for each in rows) == [("n1", "run"), ("n1", "stop")]


def test_s2_a_node_without_room_keeps_the_old_version_counts_and_fails_the_deployment(three):
    three.deploy(job("hog", memory=800, Constraints=on("n1")))
    upgrade(three, memory=500)
    three.settle()
    assert (on_version(three, 0), rollout(three).desired_total) == (["n1"], 3)
    three.wait("10m")
    assert "2 of 3 healthy" in three.deployment().description
    assert "short of memory" in three.deployment().description


def test_s2_an_empty_node_without_room_waits_outside_the_total(three):
    three.deploy(job("hog", memory=1000))
    three.deploy(agent())
    assert (three.deployment().status, rollout(three).desired_total) == ("successful", 2)
    assert three.shortfall().queued == 1
    three.stop("hog")
    three.settle()
    assert (three.nodes_of(), len(three.deployments())) == (["n1", "n2", "n3"], 1)


@pytest.mark.parametrize(
    ("percent", "max_parallel", "expected"),
    [(1, 5, 1), (40, 5, 2), (41, 5, 3), (100, 5, 5), (100, 2, 2)],
)
def test_s3_canaries_are_a_share_rounded_up_and_replace_the_old(
    five, percent, max_parallel, expected
):
    upgrade(five, {"Canary": percent, "MaxParallel": max_parallel})
    five.settle()
    assert (len(on_version(five, 1)), five.nodes_of()) == (expected, ALL)


def test_forgetting_the_down_node_of_a_failed_canary_changes_no_deployment(three):
    upgrade(three, {"Canary": 100, "MaxParallel": 3})
    three.obey()
    three.report("failed", *three.live(node_id="n1"))
    three.silence("n1")
    before = rollout(three)
    three.collect_garbage()
    assert (three.state.nodes.get("n1"), rollout(three)) == (None, before)
    assert len(before.canary_ids) == 2


def test_s3_each_group_counts_its_own_nodes(five):
    def both(release):
        update = {"Canary": 50, "MaxParallel": 5}
        few = group("few", release=release, Update=update, Constraints=on("n4", "n5"))
        return job(type="system", groups=[few, group(release=release, Update=update)])

    five.deploy(both(1))
    five.deploy(both(2))
    assert [each.group for each in five.live(canary=True)] == ["few", "g", "g", "g"]


def test_s3_the_number_is_fixed_at_the_start_and_a_lost_canary_is_placed_elsewhere(three):
    upgrade(three, {"Canary": 30, "MaxParallel": 5})
    three.add_nodes("n4", "n5", "n6", "n7")
    three.settle()
    three.silence("n1")
    three.settle()
    three.revive("n1")
    assert (three.nodes_of(canary=True), on_version(three, 1)) == (["n2"], ["n2"])


@pytest.mark.parametrize("verdict", [None, False])
def test_s4_unhealthy_and_undecided_allocations_both_use_up_max_parallel(five, verdict):
    upgrade(five, {"MaxParallel": 2})
    five.settle(healthy=verdict)
    five.do(commands.EvaluateJob("default/web"))
    assert on_version(five, 1) == ["n1", "n2"]


@pytest.mark.parametrize("halt", ["paused", "failed"])
def test_s4_a_paused_or_failed_deployment_replaces_nothing(five, halt):
    upgrade(five)
    if halt == "paused":
        five.pause()
    else:
        five.do(commands.FailDeployment(five.deployment().id))
    five.settle()
    assert on_version(five, 1) == ["n1"]


def test_s5_an_update_that_excludes_every_node_fails_and_stops_nothing(three):
    old = upgrade(three, Constraints=on("nowhere"))
    three.wait("10m")
    assert (three.deployment().status, three.live()) == ("failed", old)


def test_s5_nodes_that_an_update_excludes_are_stopped_when_it_succeeds(three):
    upgrade(three, Constraints=on("n1"))
    assert three.nodes_of() == ["n1", "n2", "n3"]
    three.settle()
    assert (three.nodes_of(), three.deployment().status) == (["n1"], "successful")


def test_s5_a_version_has_one_deployment_whatever_happens_later(three):
    first = three.deploy(agent())[0]
    three.add_nodes("n4")
    three.do(commands.StopAllocation(first.id))
    three.settle()
    three.collect_garbage()
    three.restart()
    assert (len(three.live()), len(three.deployments())) == (4, 1)


def test_s6_an_ineligible_node_keeps_what_it_runs_leaves_the_total_and_catches_up(three):
    upgrade(three)
    three.set_eligible("n3", False)
    three.settle()
    assert (three.deployment().status, rollout(three).desired_total) == ("successful", 2)
    assert on_version(three, 0) == ["n3"]
    three.set_eligible("n3", True)
    assert on_version(three, 0) == []


@pytest.mark.parametrize("hold", ["unpromoted", "paused", "failed"])
def test_s7_a_new_node_gets_the_stable_version_while_the_deployment_is_held(three, hold):
    upgrade(three, {"Canary": 30} if hold == "unpromoted" else {})
    if hold == "paused":
        three.pause()
    elif hold == "failed":
        three.do(commands.FailDeployment(three.deployment().id))
    three.add_nodes("n4")
    assert on_version(three, 0) == ["n2", "n3", "n4"]


def test_s8_a_successor_takes_the_static_port_over_and_waits_for_it(world):
    world.add_nodes("n1")
    (old,) = world.deploy(agent(1, Networks=static_port(80)))
    world.submit(agent(2, Networks=static_port(80)))
    assert [(each.ports, each.after) for each in world.live()] == [(old.ports, (old.id,))]


def test_s8_two_system_groups_cannot_share_a_static_port(three):
    three.deploy(job(type="system", groups=[group(n, Networks=static_port(80)) for n in "ab"]))
    assert {each.group for each in three.live()} == {"a"}
    assert three.shortfall(group="b").queued == 3


def test_u2_a_system_job_reverts_with_a_deployment_of_its_own(three):
    upgrade(three, {"AutoRevert": True})
    three.obey()
    three.fail(*three.live(node_id="n1"))
    three.wait("10m")
    three.settle()
    assert [each.status for each in three.deployments()] == ["successful", "failed", "successful"]
    assert on_version(three, 2) == ["n1", "n2", "n3"]


def test_nomad_12109_one_node_is_in_transition_whatever_restarts(five):
    upgrade(five)
    while True:
        five.restart()
        five.add_nodes(*ALL)
        assert sum(not each.serves for each in five.live()) <= 1
        if not five.obey():
            break
    assert on_version(five, 1) == ALL


def test_nomad_19413_a_job_for_one_node_of_three_has_no_placement_failure(three):
    for release in 1, 2:
        receipt = three.submit(agent(release, Constraints=on("n2")))
        three.settle()
        assert three.state.evaluations[receipt.evaluation_id].shortfalls is None
        assert (three.nodes_of(), three.deployment().status) == (["n2"], "successful")


def test_nomad_11563_a_group_without_a_node_is_placed_when_one_joins(three):
    three.deploy(job(type="system", groups=[group(), group("gpu", Constraints=on("gpu"))]))
    assert three.deployment().status == "successful"
    three.add_nodes("gpu")
    assert (len(three.live(group="g")), three.nodes_of(group="gpu")) == (4, ["gpu"])


def test_a_node_that_stops_meeting_the_rules_stops_running_the_job(world):
    world.add_nodes("n1", "n2", meta={"role": "edge"})
    world.deploy(agent(Constraints=[rule("${meta.role}", "=", "edge")]))
    world.add_nodes("n1")
    assert world.nodes_of() == ["n2"]


def test_a_failed_allocation_is_tried_again_on_its_node_after_a_delay(three):
    three.fail(three.deploy(agent())[0])
    three.wait("29s")
    assert len(three.live()) == 2
    three.wait("1s")
    assert three.nodes_of() == ["n1", "n2", "n3"]


def test_a_sysbatch_job_runs_once_on_each_node_new_ones_included(three):
    three.report("complete", *three.deploy(job(type="sysbatch")))
    three.restart()
    assert (three.live(), three.status()) == ([], "dead")
    three.add_nodes("n4")
    assert three.nodes_of() == ["n4"]


def test_a_system_job_evicts_for_its_update_too(three):
    filler = three.deploy(
        job("low", type="batch", priority=10, memory=800, Affinities=prefers("n2"))
    )
    upgrade(three, memory=500)
    three.settle()
    assert on_version(three, 1) == ["n1", "n2", "n3"]
    assert three.fresh(filler[0]).desired == "evict"


def test_a_job_that_no_node_admits_yet_waits_without_a_deadline(three):
    three.submit(agent(Constraints=on("gpu")))
    three.wait("1h")
    assert (three.deployments(), three.shortfall().queued) == ([], 0)
    three.add_nodes("gpu")
    three.settle()
    assert three.deployment().status == "successful"


def test_a_node_that_only_a_held_version_admits_is_told_why_it_is_empty(three):
    three.deploy(agent(1, Constraints=on("n1")))
    three.deploy(agent(2, {"Canary": 50}))
    assert "Only the new version can run here" in three.why()


def test_a_canary_that_never_started_is_forgotten_with_its_silent_node(three):
    upgrade(three, {"Canary": 30})
    three.silence("n1")
    assert set(rollout(three).canary_ids) == {each.id for each in three.live(canary=True)}
