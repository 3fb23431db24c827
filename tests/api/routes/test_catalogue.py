from tests.api.calls import ask, document, receive, refusal, send
from tests.conformance.cluster import wait


def test_instances_are_listed_chosen_and_leave_with_their_job(one_node):
    job = document("shop", 3)
    job["Job"]["TaskGroups"][0] |= {
        "Networks": [{"DynamicPorts": [{"Label": "http"}]}],
        "Services": [{"Name": "shop", "PortLabel": "http", "Tags": ["edge"]}],
    }
    one_node.put("/v1/jobs", job)
    wait(lambda: len(one_node.get("/v1/service/shop")) == 3, "three instances")
    assert one_node.get("/v1/services") == [
        {"Namespace": "default", "Services": [{"ServiceName": "shop", "Tags": ["edge"]}]}
    ]
    assert one_node.get("/v1/services?filter=edge+not+in+Tags") == []
    first, _ = one_node.get("/v1/service/shop?choose=2|key")
    assert [each["ID"] for each in one_node.get("/v1/service/shop?choose=1|key")] == [first["ID"]]
    assert (first["Provider"], first["NodeName"]) == ("consul", "n1")
    assert "choose" in refusal(one_node, "GET", "/v1/service/shop?choose=2")

    index = ask(one_node, "GET", "/v1/service/shop").index
    waiting = send(one_node, "GET", f"/v1/service/shop?index={index}")
    one_node.put("/v1/jobs", document("unrelated"))
    one_node.delete("/v1/job/shop")
    assert receive(waiting).json == []
