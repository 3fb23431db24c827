from tests.api.calls import document, refusal


def test_a_namespace_keeps_its_jobs_apart_and_is_deleted_once_empty(one_node):
    one_node.put("/v1/namespace", {"Name": "blue", "Description": "mine"})
    assert one_node.get("/v1/namespace/blue")["Description"] == "mine"
    one_node.put("/v1/jobs?namespace=blue", document("web"))
    assert one_node.get("/v1/jobs") == []
    [stub] = one_node.get("/v1/allocations?namespace=*")
    assert one_node.get(f"/v1/allocation/{stub['ID']}")["Namespace"] == "blue"
    assert 'the job "web"' in refusal(one_node, "DELETE", "/v1/namespace/blue")
    one_node.delete("/v1/job/web?namespace=blue&purge=true")
    one_node.delete("/v1/namespace/blue")
    assert [each["Name"] for each in one_node.get("/v1/namespaces")] == ["default"]


def test_a_setting_that_would_not_be_enforced_is_refused(one_node):
    body = {"Name": "x", "Capabilities": {"DisabledTaskDrivers": ["raw_exec"]}}
    assert "Capabilities" in refusal(one_node, "PUT", "/v1/namespace", body)
