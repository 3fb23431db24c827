import pytest

from tests.api.calls import ask, document, receive, refusal, send


def test_a_pool_holds_its_own_jobs_and_nodes_and_is_deleted_once_empty(one_node):
    edge = {
        "Name": "edge",
        "Meta": {"a": "b"},
        "SchedulerConfiguration": {"SchedulerAlgorithm": "spread"},
    }
    assert "no node pool" in refusal(one_node, "PUT", "/v1/jobs", document("far", NodePool="edge"))
    one_node.put("/v1/node/pools", edge)
    one_node.put("/v1/jobs", document("far", NodePool="edge"))

    assert edge.items() <= one_node.get("/v1/node/pool/edge").items()
    assert [each["Name"] for each in one_node.get("/v1/node/pools?prefix=ed")] == ["edge"]
    found = one_node.put("/v1/search", {"Prefix": "ed", "Context": "node_pools"})
    assert found["Matches"] == {"node_pools": ["edge"]}
    for pool, nodes, jobs in [("edge", [], ["far"]), ("default", ["n1"], []), ("all", ["n1"], [])]:
        assert [each["Name"] for each in one_node.get(f"/v1/node/pool/{pool}/nodes")] == nodes
        assert [each["ID"] for each in one_node.get(f"/v1/node/pool/{pool}/jobs")] == jobs
    assert "still has a job" in refusal(one_node, "DELETE", "/v1/node/pool/edge")

    one_node.delete("/v1/job/far")
    one_node.delete("/v1/node/pool/edge")

    assert refusal(one_node, "GET", "/v1/node/pool/edge", status=404)


def test_a_new_pool_wakes_a_blocking_query(one_node):
    index = ask(one_node, "GET", "/v1/node/pools").index
    waiting = send(one_node, "GET", f"/v1/node/pools?index={index}&prefix=late")
    one_node.put("/v1/node/pool/late", {"Name": "late"})
    assert [each["Name"] for each in receive(waiting).json] == ["late"]


@pytest.mark.needs_nomad
def test_nomad_applies_a_pool(one_node):
    one_node.nomad("node", "pool", "apply", "-", stdin='node_pool "p" { description = "mine" }')
    assert "mine" in one_node.nomad("node", "pool", "info", "p")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"Name": "default"}, "is built in"),
        ({"Name": "a b"}, 'not "a b"'),
        ({"Description": "x" * 257}, "Description is over the limit"),
        (
            {"SchedulerConfiguration": {"SchedulerAlgorithm": "best"}},
            'SchedulerAlgorithm is "best"',
        ),
    ],
)
def test_a_wrong_pool_is_refused_by_name(one_node, fields, message):
    assert message in refusal(one_node, "PUT", "/v1/node/pools", {"Name": "x"} | fields)
