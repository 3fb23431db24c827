"""`roost rebalance` and its routes, on a real server."""

from tests.api.calls import refusal
from tests.api.tenants import rule, token
from tests.conformance.jobs import block, job, nodes, runs, update

REBALANCE = "/v1/rebalance"


def test_moves_are_shown_and_then_made_and_followed(terminal, cluster):
    roost = terminal.with_env(ROOST_ADDR=cluster.address, ROOST_TOKEN=cluster.token)
    cluster.add_node("old")
    roost.run(job("web", update(), block("migrate", min_healthy_time="100ms"), count=2))
    roost.run(job("slow", update(), block("migrate", min_healthy_time="1m"), count=4))
    cluster.add_node("new")

    refused = roost("rebalance", "web", exits=1)
    assert "web.g[1]  old   new" in refused.out
    assert "add --yes" in refused.err
    assert "web.g[1] from old to new: moved." in roost("rebalance", "--yes", "web").out
    assert nodes(runs(cluster, "web", 2)) == ["new", "old"]

    reader = token(cluster, rule("default", "read-job"))
    shown = reader("PUT", REBALANCE, {"DryRun": True}).json
    assert [(each["JobID"], each["To"]) for each in shown["Moves"]] == [("slow", "new")] * 2
    for body in {}, {"Moves": shown["Moves"]}, {"Jobs": [{"JobID": "slow"}]}, {"Cancel": True}:
        assert "needs alloc-lifecycle" in reader("PUT", REBALANCE, body).text
    assert '"typo" not found' in refusal(cluster, "PUT", f"{REBALANCE}?namespace=typo", {}, 404)
    assert "twice" in refusal(cluster, "PUT", REBALANCE, {"Moves": shown["Moves"] * 2})

    number = cluster.put(REBALANCE, {"Moves": shown["Moves"]})["Rebalance"]
    stranger = token(cluster, rule("other", "read-job", "alloc-lifecycle"))
    assert stranger.get(f"{REBALANCE}?namespace=*") == {"Moves": []}
    assert stranger("PUT", f"{REBALANCE}?namespace=*", {"Cancel": True}).json["Dropped"] == []
    assert "an operator called it off" in roost("rebalance", "--cancel").out
    moves = cluster.get(f"{REBALANCE}?rebalance={number}")["Moves"]
    assert [each["Status"] for each in moves] == ["moving", "dropped"]
