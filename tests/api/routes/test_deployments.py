from tests.api.calls import refusal
from tests.conformance.jobs import deployment, job, runs, update


def awaiting_a_verdict(cluster, name):
    cluster.submit(job(name, update(health_check="manual")))
    (allocation,) = runs(cluster, name, 1)
    watched = cluster.get(f"/v1/job/{name}/deployment")
    assert watched["Status"] == "running"
    return f"/v1/deployment/allocation-health/{watched['ID']}", [allocation["ID"]]


def test_an_operators_verdict_completes_a_deployment(one_node):
    path, ids = awaiting_a_verdict(one_node, "good")
    both = {"HealthyAllocationIDs": ids, "UnhealthyAllocationIDs": ids}
    assert "both healthy and unhealthy" in refusal(one_node, "PUT", path, both)
    assert "must name an allocation" in refusal(one_node, "PUT", path, {})
    assert '"x" not found' in refusal(one_node, "PUT", path, {"HealthyAllocationIDs": ["x"]}, 404)

    one_node.put(path, {"HealthyAllocationIDs": ids})

    assert deployment(one_node, "good", 0)["Status"] == "successful"


def test_an_operators_verdict_fails_a_deployment(one_node):
    path, ids = awaiting_a_verdict(one_node, "bad")
    one_node.put(path, {"UnhealthyAllocationIDs": ids})
    assert one_node.get("/v1/job/bad/deployment")["Status"] == "failed"
