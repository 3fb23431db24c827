"""System jobs: one allocation on every feasible node, updated by deployments with canaries."""

import pytest

from tests.conformance import jobs
from tests.conformance.cluster import Cluster, holds, wait
from tests.conformance.jobs import (
    canaries,
    deployment,
    deployments,
    ids,
    live,
    nodes,
    on,
    runs,
    stays,
    update,
)

ALL = ["n1", "n2", "n3", "n4", "n5"]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"), heartbeat_timeout=30)
    cluster.add_nodes("n1", "n2", "n3", "n4")
    cluster.add_node("n5", datacenter="dc2")
    yield cluster
    cluster.close()


@pytest.fixture
def five(shared):
    yield shared
    jobs.reset(shared)


def system(name, *blocks, **options):
    return jobs.job(name, *blocks, type="system", **options)


def upgrade(cluster, name, *blocks, **options):
    """Deploy version 0, submit a destructive version 1, and return version 0's allocations."""
    cluster.submit(system(name, *blocks, **options))
    deployment(cluster, name, 0)
    old = live(cluster, name)
    cluster.submit(system(name, *blocks, release=2, **options))
    return old


def test_every_feasible_node_gets_one_allocation_and_the_deployment_counts_only_those(five):
    jobs.set_eligible(five, "n3", False)
    five.submit(system("agent", on("n1", "n2", "n3", "n5"), update(), datacenters=("dc1",)))

    deployment(five, "agent", 0, DesiredTotal=2, HealthyAllocs=2)
    assert nodes(five.allocations("agent")) == ["n1", "n2"]


def test_a_new_node_gets_an_allocation_and_the_others_are_left_alone(cluster):
    cluster.add_nodes("n1", "n2")
    cluster.submit(system("agent", update(canary=50)))
    deployment(cluster, "agent", 0)
    before = runs(cluster, "agent", 2)

    cluster.add_node("n3")

    after = runs(cluster, "agent", 3)
    assert nodes(after) == ["n1", "n2", "n3"]
    assert ids(before) < ids(after)
    assert [d["Status"] for d in deployments(cluster, "agent", 0)] == ["successful"]


@pytest.mark.parametrize(
    ("feasible", "percent", "expected"),
    [(["n1", "n2", "n3"], 60, 2), (["n2", "n3"], 50, 1), (["n3"], 10, 1)],
    ids=["60% of 3", "50% of 2", "10% of 1"],
)
def test_canaries_are_a_percentage_of_the_feasible_nodes_rounded_up(
    five, feasible, percent, expected
):
    name = f"percent-{percent}"
    jobs.set_eligible(five, "n5", False)
    upgrade(five, name, on(*feasible, "n5"), update(canary=percent, max_parallel=5))

    waiting, placed = canaries(five, name, 1, expected)
    state = waiting["TaskGroups"]["g"]
    assert (state["DesiredCanaries"], state["DesiredTotal"]) == (expected, len(feasible))
    assert set(state["PlacedCanaries"]) == ids(placed)
    assert nodes(live(five, name)) == feasible


def test_nothing_beyond_the_canaries_is_replaced_until_promotion(five):
    old = upgrade(five, "gated", update(canary=40, max_parallel=5))
    waiting, placed = canaries(five, "gated", 1, 2)

    five.put("/v1/job/gated/evaluate", {"JobID": "gated"})
    stays(five, "gated", placed + [a for a in old if a["NodeName"] not in nodes(placed)], 3)

    jobs.promote(five, waiting)
    deployment(five, "gated", 1, DesiredTotal=5, HealthyAllocs=5, Promoted=True)
    new = runs(five, "gated", 5, JobVersion=1)
    assert nodes(new) == ALL
    assert ids(placed) < ids(new)


def test_no_more_than_max_parallel_nodes_are_out_of_service_at_any_moment(five):
    out_of_service = []

    def look():
        out_of_service.append(5 - len(jobs.serving(five.allocations("rolling"), 1)))

    upgrade(five, "rolling", update(max_parallel=2, min_healthy_time="1500ms"))
    deployment(five, "rolling", 1, meanwhile=look)

    assert max(out_of_service) == 2
    assert nodes(runs(five, "rolling", 5, JobVersion=1)) == ALL


@pytest.mark.parametrize("canary", [0, 30], ids=["rolling", "canary"])
def test_a_static_port_passes_from_the_old_allocation_to_the_new(five, tmp_path, canary):
    # The nodes share one loopback, so a directory for each node stands in for binding the port.
    script = f"""
        mkdir {tmp_path}/$NODE || exit 1
        trap 'sleep 1; rmdir {tmp_path}/$NODE; exit' INT TERM
        while :; do sleep 0.2; done"""
    name, three = f"port-{canary}", ["n1", "n2", "n3"]
    policy = update(max_parallel=2, canary=canary, auto_promote=bool(canary))
    blocks = (on(*three), jobs.static_port(8080), jobs.NO_RESTART, policy)
    upgrade(five, name, *blocks, script=script, kill_timeout="10s")

    deployment(five, name, 1, DesiredTotal=3, HealthyAllocs=3)
    assert nodes(five.allocations(name, JobVersion=1)) == three
    for each in runs(five, name, 3):
        ports = five.get(f"/v1/allocation/{each['ID']}")["AllocatedResources"]["Shared"]["Ports"]
        assert [port["Value"] for port in ports] == [8080]


def test_each_job_version_has_exactly_one_deployment(five):
    jobs.set_eligible(five, "n4", False)
    upgrade(five, "once", on("n1", "n2", "n3", "n4"), update(max_parallel=2))
    deployment(five, "once", 1)

    five.put("/v1/job/once/evaluate", {"JobID": "once"})
    jobs.set_eligible(five, "n4", True)
    stopped = runs(five, "once", 4)[0]
    five.put(f"/v1/allocation/{stopped['ID']}/stop")
    jobs.becomes(five, stopped, "complete")
    five.put("/v1/job/once/evaluate", {"JobID": "once"})
    runs(five, "once", 4)

    found = sorted((d["JobVersion"], d["Status"]) for d in five.get("/v1/job/once/deployments"))
    assert found == [(0, "successful"), (1, "successful")]


def test_healthy_canaries_are_promoted_unasked_with_auto_promote(five):
    upgrade(five, "auto", update(canary=20, max_parallel=4, auto_promote=True))

    deployment(five, "auto", 1, DesiredCanaries=1, Promoted=True, HealthyAllocs=5)
    assert nodes(runs(five, "auto", 5, JobVersion=1)) == ALL


@pytest.mark.beyond_nomad("it makes no deployment for the reverted version")
def test_a_failed_update_is_rolled_back_with_auto_revert(five):
    blocks = (on("n1", "n2", "n3"), jobs.NO_RESTART)
    policy = {"max_parallel": 1, "auto_revert": True, "min_healthy_time": "1s"}
    five.submit(system("revert", *blocks, update(**policy)))
    deployment(five, "revert", 0)

    hurry = {"healthy_deadline": "5s", "progress_deadline": "6s"}
    five.submit(system("revert", *blocks, update(**policy, **hurry), script=jobs.CRASH))

    deployment(five, "revert", 1, "failed")
    deployment(five, "revert", 2)
    assert nodes(runs(five, "revert", 3, JobVersion=2)) == ["n1", "n2", "n3"]
    task = five.get("/v1/job/revert")["TaskGroups"][0]["Tasks"][0]
    assert task["Config"]["args"] == ["-c", jobs.FOREVER]


@pytest.mark.beyond_nomad("a failed deployment goes on replacing allocations")
def test_a_broken_version_reaches_no_more_than_max_parallel_nodes(five):
    policy = update(min_healthy_time="1s", healthy_deadline="8s", progress_deadline="10s")
    blocks = (on("n1", "n2", "n3"), jobs.NO_RESTART)
    five.submit(system("broken", *blocks, update(max_parallel=3)))
    deployment(five, "broken", 0)

    five.submit(system("broken", *blocks, policy, script=jobs.CRASH))

    deployment(five, "broken", 1, "failed")
    five.put("/v1/job/broken/evaluate", {"JobID": "broken"})
    holds(lambda: len(five.running("broken", JobVersion=0)) == 2, "two nodes still serve")


@pytest.mark.beyond_nomad("it stops the old allocations and reports success")
def test_an_update_too_large_for_any_node_fails_and_stops_nothing(five):
    five.submit(system("large", update(max_parallel=5)))
    deployment(five, "large", 0)
    old = runs(five, "large", 5)

    hurry = update(max_parallel=5, healthy_deadline="3s", progress_deadline="4s")
    five.submit(system("large", hurry, memory=100_000))

    deployment(five, "large", 1, "failed", timeout=20)
    stays(five, "large", old)


@pytest.mark.beyond_nomad("a paused deployment rolls on")
def test_a_paused_deployment_replaces_nothing_until_it_is_resumed(five):
    def pause(paused):
        body = {"DeploymentID": rollout["ID"], "Pause": paused}
        five.put(f"/v1/deployment/pause/{rollout['ID']}", body)

    upgrade(five, "paused", update(min_healthy_time="2s"))
    rollout = deployment(five, "paused", 1, "running")

    pause(True)
    untouched = ids(live(five, "paused", JobVersion=0))
    for _ in range(3):
        five.put("/v1/job/paused/evaluate", {"JobID": "paused"})
        holds(lambda: ids(live(five, "paused", JobVersion=0)) == untouched, "it is paused", 3)

    pause(False)
    deployment(five, "paused", 1, HealthyAllocs=5)


def test_a_node_that_joins_in_mid_deployment_becomes_part_of_it(cluster):
    cluster.add_nodes("n1", "n2")
    upgrade(cluster, "agent", update(canary=50, max_parallel=2))
    waiting, _ = canaries(cluster, "agent", 1, 1)

    cluster.add_node("n3")
    deployment(cluster, "agent", 1, "running", DesiredTotal=3)
    assert len(cluster.running("agent", JobVersion=0)) >= 1
    jobs.promote(cluster, waiting)

    deployment(cluster, "agent", 1, DesiredTotal=3)
    assert nodes(runs(cluster, "agent", 3, JobVersion=1)) == ["n1", "n2", "n3"]
    assert len(deployments(cluster, "agent", 1)) == 1


def test_a_node_that_turns_ineligible_in_mid_deployment_does_not_hold_it_up(five):
    upgrade(five, "cordon", update(canary=20, max_parallel=4))
    waiting, _ = canaries(five, "cordon", 1, 1)
    cordoned = nodes(live(five, "cordon", JobVersion=0))[0]

    jobs.set_eligible(five, cordoned, False)
    jobs.promote(five, waiting)

    deployment(five, "cordon", 1, DesiredTotal=4)
    assert nodes(five.allocations("cordon", JobVersion=1)) == [n for n in ALL if n != cordoned]
    jobs.set_eligible(five, cordoned, True)
    assert nodes(runs(five, "cordon", 5, JobVersion=1)) == ALL


def test_a_node_that_goes_down_in_mid_deployment_does_not_hold_it_up(cluster):
    cluster.add_nodes("n1", "n2", "n3")
    upgrade(cluster, "agent", update(canary=30))
    waiting, _ = canaries(cluster, "agent", 1, 1)
    victim = live(cluster, "agent", JobVersion=0)[0]

    cluster.nodes[victim["NodeName"]].kill()
    jobs.becomes(cluster, victim, "lost")
    jobs.promote(cluster, waiting)

    deployment(cluster, "agent", 1, DesiredTotal=2)
    assert victim["NodeName"] not in nodes(runs(cluster, "agent", 2, JobVersion=1))


def test_a_canary_whose_node_goes_down_is_placed_on_another_node(cluster):
    cluster.add_nodes("n1", "n2", "n3")
    upgrade(cluster, "agent", update(canary=30))
    waiting, (first,) = canaries(cluster, "agent", 1, 1)

    cluster.nodes[first["NodeName"]].kill()
    jobs.becomes(cluster, first, "lost")

    wait(lambda: any(map(jobs.healthy, live(cluster, "agent", JobVersion=1))), "a new canary")
    assert len(live(cluster, "agent", JobVersion=0)) == 1
    jobs.promote(cluster, waiting)
    deployment(cluster, "agent", 1, DesiredTotal=2)
    assert first["NodeName"] not in nodes(runs(cluster, "agent", 2, JobVersion=1))
