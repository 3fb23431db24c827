"""Taking nodes out of service, and the cluster's own settings."""

import re

from tests.conformance.cluster import wait
from tests.conformance.jobs import block, job, node_is, nodes, on, runs, update


def test_a_drain_moves_what_it_can_and_points_to_what_it_cannot(terminal, cluster):
    roost = terminal.with_env(ROOST_ADDR=cluster.address, ROOST_TOKEN=cluster.token)
    cluster.add_node("old")
    roost.run(job("mobile", update()))
    roost.run(job("tied", update(), on("old")))
    roost.run(job("agent", update(), type="system"))
    cluster.add_node("new")

    assert "add --yes" in roost("node", "drain", "ol", exits=1).err
    report = roost("node", "drain", "--ignore-system", "old", exits=2).out
    assert re.search(r"mobile.g.0. \(\w+\): stopped", report)
    assert "`roost why tied`" in report
    assert "why mobile" not in report
    assert nodes(runs(cluster, "mobile", 1)) == ["new"]
    assert nodes(runs(cluster, "agent", 2)) == ["new", "old"]
    assert re.search(
        r"ready \(ineligible\).*Drain +complete", roost("node", "status", "old").out, re.S
    )

    assert "agent.g[0]" in roost("node", "drain", "--force", "old").out
    roost("node", "drain", "--disable", "old")
    assert nodes(runs(cluster, "tied", 1)) == ["old"]


def test_work_on_a_silent_node_is_shown_until_the_node_is_purged(terminal, cluster):
    roost = terminal.with_env(ROOST_ADDR=cluster.address, ROOST_TOKEN=cluster.token)
    agent = cluster.add_node("edge")
    hcl = job("sensor", update(), block("disconnect", lost_after="1h", replace=False), cpu=70)
    roost.run(hcl)
    assert "--force" in roost("node", "purge", "edge", exits=1).err
    agent.kill()
    node_is(cluster, "edge", Status="disconnected")
    assert "silent node" in roost.run(hcl, exits=2).err
    assert "70 of 4000 MHz" in roost("node", "status", "edge").out
    assert "1 allocation" in roost("node", "purge", "edge").out
    assert roost.json("node", "status") == []


def test_a_stopped_allocation_has_a_successor_only_on_an_eligible_node(roost, one_node):
    roost.run(job("web", update()))
    (first,) = one_node.running("web")
    report = roost("alloc", "stop", first["ID"][:8]).out
    (second,) = one_node.running("web")
    assert f"successor {second['ID'][:8]}" in report
    roost("node", "eligibility", "--disable", "n1")
    assert "`roost why web`" in roost("alloc", "stop", second["ID"], exits=2).err
    roost("node", "eligibility", "--enable", "n1")
    runs(one_node, "web", 1)


def test_preemption_is_a_setting_and_its_victims_are_named(roost):
    roost.run(job("low", update(), priority=10, memory=10000))
    high = job("high", update(), priority=90, memory=10000)
    assert "evict" not in roost("job", "plan", "-", stdin=high, exits=1).out
    roost("scheduler", "set", "--preemption", "service")
    roost("scheduler", "set", "--algorithm", "spread")
    assert roost("scheduler", "status").out.split() == [
        "Algorithm",
        "spread",
        "Preemption",
        "service",
    ]
    assert "would evict low.g[0]" in roost("job", "plan", "-", stdin=high, exits=1).out
    roost.run(high)
    assert re.search(r"low.g.0. +n1 +0 +evicted", roost("job", "status", "low").out)


def test_a_pool_is_made_listed_and_deleted(roost):
    roost("node", "pool", "apply", "gpu", "--algorithm", "spread", "--description", "Fast")
    assert re.search(r"default +1 .*\ngpu +0 +spread +Fast", roost("node", "pool", "list").out)
    assert "built in" in roost("node", "pool", "delete", "default", exits=1).err
    roost("node", "pool", "delete", "gpu")
    assert "gpu" not in roost("node", "pool", "list").out


def test_gc_forgets_a_dead_job(roost, one_node):
    roost.run(job("once", type="batch", script="true"))
    roost("system", "gc")
    wait(lambda: all(each["ID"] != "once" for each in one_node.get("/v1/jobs")), "it to go")
