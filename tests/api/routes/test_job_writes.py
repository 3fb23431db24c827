"""Whatever is accepted can be committed, sent to a node and loaded again."""

import json

import pytest

from tests.api.calls import ask, document, log_of
from tests.conformance.cluster import wait

LARGEST = 2**63 - 1


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


def with_config(value):
    return document("odd", task={"Driver": "docker", "Config": {"image": "x", "labels": value}})


@pytest.mark.parametrize("value", [2**64, -(2**63) - 1, "\ud800", "\udc00", nested(400)], ids=type)
def test_what_a_commit_cannot_hold_is_refused(one_node, value):
    one_node.put("/v1/jobs", document("web", count=0))
    for path, body in (
        ("/v1/jobs", with_config(value)),
        ("/v1/jobs", document("odd", Meta={"key": value})),
        ("/v1/jobs", document("odd", count=value)),
        ("/v1/jobs", document("odd") | {"Submission": {"Source": value}}),
        ("/v1/job/web/scale", {"Target": {"Group": "g"}, "Meta": {"key": value}}),
        ("/v1/job/web/scale", {"Target": {"Group": "g"}, "Count": value}),
    ):
        assert ask(one_node, "PUT", path, body).status == 400, body


def test_the_largest_values_run_and_survive_a_restart(cluster):
    update = {"MinHealthyTime": LARGEST - 2, "HealthyDeadline": LARGEST - 1}
    update["ProgressDeadline"] = LARGEST
    cluster.add_node("n1")
    cluster.put("/v1/jobs", document("edge", Update=update, Meta={"key": "\U0010ffff"}))
    meta = {"most": 2**64 - 1, "float": 1e308, "deep": nested(190), "text": "\0"}
    cluster.put("/v1/job/edge/scale", {"Target": {"Group": "g"}, "Meta": meta})
    wait(lambda: cluster.running("edge"), "edge to run")
    cluster.server.kill()
    cluster.server.start()
    cluster.wait_for_leader()
    assert cluster.get("/v1/job/edge/scale")["TaskGroups"]["g"]["Events"][0]["Meta"] == meta
    assert cluster.get("/v1/job/edge/deployment")["TaskGroups"]["g"]["RequireProgressBy"] > "2300"
    assert "Traceback" not in log_of(cluster)


def test_a_stale_index_gets_409_and_changes_nothing(one_node):
    index = one_node.put("/v1/jobs", document("checked", count=0))["JobModifyIndex"]
    stale = document("checked") | {"EnforceIndex": True, "JobModifyIndex": index - 1}
    assert ask(one_node, "POST", "/v1/jobs", stale).status == 409
    assert one_node.get("/v1/job/checked")["JobModifyIndex"] == index
