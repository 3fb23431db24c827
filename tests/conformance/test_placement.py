"""Where allocations go, and what happens when they do not fit, fail, or lose their node."""

from collections import Counter

import pytest

from tests.conformance import jobs
from tests.conformance.cluster import Cluster, wait
from tests.conformance.jobs import (
    becomes,
    block,
    constraint,
    ids,
    job,
    live,
    nodes,
    on,
    replacement,
    runs,
    stays,
)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"), heartbeat_timeout=30)
    for name, rack, kernel in [("n1", "a", "5.4.0"), ("n2", "a", "5.15.0"), ("n3", "b", "6.1.0")]:
        cluster.add_node(name, meta={"rack": rack, "kernel": kernel}, memory=1000, ready=False)
    cluster.add_node("n4", meta={"rack": "c"}, memory=1000, datacenter="dc2")
    yield cluster
    cluster.close()


@pytest.fixture
def four(shared):
    """Nodes of 1000 MB: n1 and n2 in rack a, n3 in rack b, and n4 in rack c of dc2."""
    yield shared
    jobs.reset(shared)


def test_constraints_admit_the_matching_nodes_and_no_others(four):
    cases = {
        "equal": ([constraint("${meta.rack}", "=", "a")], ["n1", "n2"]),
        "unequal": ([constraint("${node.datacenter}", "!=", "dc1")], ["n4"]),
        "version": ([constraint("${meta.kernel}", "version", ">= 5.10")], ["n2", "n3"]),
        "unset": ([constraint("${meta.kernel}", "is_not_set")], ["n4"]),
        "both": ([constraint("${meta.rack}", "regexp", "[ab]"), on("n3", "n4")], ["n3"]),
    }
    for name, (constraints, _) in cases.items():
        four.submit(job(name, *constraints, jobs.ONE_PER_NODE, count=4))

    for name, (_, expected) in cases.items():
        jobs.blocked(four, name)
        assert nodes(runs(four, name, len(expected))) == expected, name


def test_distinct_hosts_leaves_an_allocation_waiting_until_there_is_a_node_for_it(four):
    jobs.set_eligible(four, "n2", False)
    four.submit(job("apart", jobs.ONE_PER_NODE, count=3, datacenters=("dc1",)))
    jobs.blocked(four, "apart")
    assert nodes(runs(four, "apart", 2)) == ["n1", "n3"]

    jobs.set_eligible(four, "n2", True)

    assert nodes(runs(four, "apart", 3)) == ["n1", "n2", "n3"]


def test_spread_shares_allocations_evenly_or_by_its_targets(four):
    targets = (block('target "dc1"', percent=25), block('target "dc2"', percent=75))
    four.submit(job("even", block("spread", attribute="${meta.rack}", weight=100), count=6))
    by_node = Counter(nodes(runs(four, "even", 6)))
    assert (by_node["n1"] + by_node["n2"], by_node["n3"], by_node["n4"]) == (2, 2, 2)

    by_datacenter = block("spread", *targets, attribute="${node.datacenter}", weight=100)
    four.submit(job("skewed", by_datacenter, count=4))
    assert nodes(runs(four, "skewed", 4)).count("n4") == 3


def test_an_affinity_is_followed_while_there_is_room_and_given_up_when_there_is_none(four):
    four.submit(job("first", jobs.prefer("n3"), memory=600))
    assert nodes(runs(four, "first", 1)) == ["n3"]

    four.submit(job("second", jobs.prefer("n3"), memory=600))
    assert nodes(runs(four, "second", 1)) != ["n3"]


def test_a_job_that_does_not_fit_is_blocked_and_placed_as_soon_as_room_is_freed(four):
    four.submit(job("hog", on("n1"), memory=700))
    runs(four, "hog", 1)
    four.submit(job("waiter", on("n1"), memory=700))
    jobs.blocked(four, "waiter")
    assert four.allocations("waiter") == []
    assert four.get("/v1/job/waiter/summary")["Summary"]["g"]["Queued"] == 1

    jobs.stop(four, "hog")

    wait(lambda: live(four, "waiter"), "the waiter to be placed", timeout=5)
    assert nodes(runs(four, "waiter", 1)) == ["n1"]


def test_a_static_port_is_given_out_once_on_each_node(four):
    four.submit(job("holder", on("n1"), jobs.static_port(8080)))
    runs(four, "holder", 1)

    four.submit(job("rival", on("n1", "n2"), jobs.static_port(8080), count=2))
    jobs.blocked(four, "rival")
    assert nodes(runs(four, "rival", 1)) == ["n2"]

    jobs.stop(four, "holder")
    assert nodes(runs(four, "rival", 2)) == ["n1", "n2"]


def test_a_job_of_high_priority_evicts_the_lowest_which_returns_when_there_is_room(four):
    jobs.allow_preemption(four)
    four.submit(job("low", on("n1"), memory=400, priority=10))
    four.submit(job("middle", on("n1"), memory=400, priority=40))
    (low,), middle = runs(four, "low", 1), runs(four, "middle", 1)

    four.submit(job("high", on("n1"), memory=400, priority=90))

    runs(four, "high", 1)
    assert ids(four.allocations("low", DesiredStatus="evict")) == {low["ID"]}
    becomes(four, low, "complete")
    assert ids(live(four, "middle")) == ids(middle)
    jobs.stop(four, "high")
    assert replacement(four, low)["NodeName"] == "n1"


def test_a_failing_task_is_restarted_where_it_is_and_then_rescheduled_elsewhere(four, tmp_path):
    # Whichever node it starts on is the bad one.
    starts = tmp_path / "starts"
    script = f"echo $NODE >> {starts}; [ $NODE = $(head -1 {starts}) ] && exit 1; {jobs.FOREVER}"
    restart = block("restart", attempts=2, delay="500ms", interval="10m", mode="fail")
    four.submit(job("flaky", restart, jobs.RESCHEDULE, script=script))

    (failed,) = wait(lambda: four.allocations("flaky", ClientStatus="failed"), "a failure")
    moved = replacement(four, failed)

    assert failed["TaskStates"]["main"]["Restarts"] == 2
    assert moved["NodeName"] != failed["NodeName"]
    assert four.get(f"/v1/allocation/{moved['ID']}")["PreviousAllocation"] == failed["ID"]
    expected = [failed["NodeName"]] * 3 + [moved["NodeName"]]
    wait(lambda: starts.read_text().split() == expected, f"starts on {expected}")


def test_a_drain_moves_allocations_off_no_faster_than_migrate_allows(four):
    migrate = block("migrate", max_parallel=1, health_check="task_states", min_healthy_time="1s")
    jobs.set_eligible(four, "n2", False)
    four.submit(job("moving", on("n1", "n2"), migrate, jobs.update(), count=3))
    jobs.deployment(four, "moving", 0)
    jobs.set_eligible(four, "n2", True)
    running = []

    def moved():
        running.append(nodes(four.running("moving")))
        return running[-1] == ["n2"] * 3

    jobs.drain(four, "n1")
    wait(moved, "all three to run on n2")

    assert min(map(len, running)) >= 2
    jobs.node_is(four, "n1", DrainStrategy=None, SchedulingEligibility="ineligible")


def test_the_allocations_of_a_node_that_goes_down_are_replaced_and_no_others(cluster):
    cluster.add_nodes("n1", "n2", "n3")
    cluster.submit(job("web", jobs.ONE_PER_NODE, jobs.update(), count=2))
    jobs.deployment(cluster, "web", 0)
    victim, survivor = runs(cluster, "web", 2)

    cluster.nodes[victim["NodeName"]].kill()

    jobs.node_is(cluster, victim["NodeName"], Status="down")
    becomes(cluster, victim, "lost")
    new = replacement(cluster, victim)
    assert nodes([victim, survivor, new]) == ["n1", "n2", "n3"]
    stays(cluster, "web", [survivor, new])
