"""What holds for every route, so that a new one is tested as soon as it exists."""

import re
import socket
from pathlib import Path

import pytest

from roost.api.app import routes
from roost.api.requests import MAX_BODY_BYTES
from roost.model.rotation import ROOT_KEY_PATH
from tests.api.calls import ask, document, log_of
from tests.conformance.cluster import wait

ROUTES = [(route.method, route.path.replace(":.+", "")) for route in routes()]
NOT_OBJECTS = [b"{", b"[]", b"null", b"7", b"\xff\xfe", b'{"a": "\\ud800"}', b"[" * 100_000]
FIELDS = (
    "Job JobHCL Variables Canonicalize Submission EnforceIndex JobModifyIndex Diff Target Count "
    "Message Meta EvalOptions JobVersion EnforcePriorVersion All Groups Pause Prefix Context "
    "DrainSpec MarkEligible Eligibility Name Description SchedulerConfiguration NodeIdentityTTL "
    "SchedulerAlgorithm PreemptionConfig Volume HealthyAllocationIDs UnhealthyAllocationIDs "
    "Items Payload Priority Stable"
)
PARAMETERS = (
    "index wait prefix per_page next_token reverse filter namespace region version diffs "
    "diff_version all purge resources task type origin offset plain node_id related meta node_pool "
    "job_id task_group volume_name format choose cas"
)
EVENT_STREAM = "/v1/event/stream"  # It never ends.
READS_NO_BODY = re.compile(
    "/stop|/fail|/force|/payload|/purge|/system/|/snapshot|/content/|/node/{id}/(evaluate|revoke)"
    "|/keyring/|/authority/|/import|/blob/"
)
VALUES = [None, True, -1, 2**64, 1e308, "", "\0", [[]], {"a": {"b": 2**70}}]


@pytest.fixture(scope="module")
def filled(one_node):
    """Each route's path, naming things that exist."""
    one_node.put("/v1/jobs", document("web"))
    (allocation,) = wait(lambda: one_node.running("web"), "web to run")
    volume = {"Name": "data", "NodeID": allocation["NodeID"], "HostPath": str(one_node.root)}
    ids = {
        "volume": one_node.put("/v1/volume/host/register", {"Volume": volume})["Volume"]["ID"],
        "deployment": one_node.get("/v1/job/web/deployment")["ID"],
        "evaluation": allocation["EvalID"],
        "node": allocation["NodeID"],
    }

    def fill(path):
        row = "default" if "/pool/" in path else ids.get(path.split("/")[2], allocation["ID"])
        row = "another" if path.endswith("/revoke") else row  # The walks need their node.
        names = {"call_id": "x", "path": "v", "name": "s", "digest": "d", "namespace": "default"}
        return path.format(job="web", id=row, **names)

    return {path: fill(path) for _, path in ROUTES}


def is_short_read(method, path):
    return method == "GET" and path != EVENT_STREAM and not path.endswith("}/logs")


def is_no_fault(answer):
    return answer.status < 500 and "Traceback" not in answer.text


def test_the_manual_lists_exactly_the_routes():
    manual = (Path(__file__).parents[2] / "docs/reference/api.md").read_text()
    assert sorted(re.findall(r"`(GET|PUT|DELETE) (/[^`]+)`", manual)) == sorted(ROUTES)


def test_a_bearer_token_will_do(one_node):
    headers = {"Authorization": f"Bearer {one_node.token}"}
    assert ask(one_node, "GET", "/v1/jobs", headers=headers).status == 200


def test_every_read_carries_nomads_headers(one_node, filled):
    for method, path in ROUTES:
        answer = ask(one_node, "GET", filled[path]) if is_short_read(method, path) else None
        if answer and answer.status == 200:
            assert answer.index >= 1, path
            assert answer.headers["X-Nomad-KnownLeader"] == "true"
            assert answer.headers["X-Nomad-LastContact"] == "0"


def test_a_body_that_is_no_json_object_gets_400(one_node, filled):
    join_token = one_node.put("/v1/join-token", {"Server": True})["Token"]
    as_joiner = {"X-Nomad-Token": join_token.rpartition("-")[2]}
    for method, path in ROUTES:
        if method == "PUT" and not READS_NO_BODY.search(path) and path != ROOT_KEY_PATH:
            headers = as_joiner if path.startswith("/internal/servers/") else None
            for body in NOT_OBJECTS:
                answer = ask(one_node, method, filled[path], body, headers)
                assert (answer.status, answer.text[:18]) == (400, "the request's body"), path


def test_malformed_http_gets_400_and_leaves_no_traceback(one_node):
    with socket.create_connection((one_node.host, one_node.port), timeout=30) as connection:
        connection.sendall(b"GET /v1/jobs HTTP/1.1\r\nContent-Length: many\r\n\r\n")
        assert b" 400 " in connection.recv(100)
    assert "Traceback" not in log_of(one_node)


def test_a_body_over_the_limit_gets_413(one_node):
    assert ask(one_node, "PUT", "/v1/jobs", b" " * (MAX_BODY_BYTES + 1)).status == 413


@pytest.mark.parametrize("query", ["index=x", "wait=5", "per_page=-1", "reverse=2"])
def test_a_wrong_parameter_is_refused_by_name(one_node, query):
    answer = ask(one_node, "GET", f"/v1/jobs?{query}")
    assert answer.status == 400
    assert f"parameter {query.partition('=')[0]}" in answer.text


def test_no_parameter_or_id_is_a_fault(one_node, filled):
    for method, path in (each for each in ROUTES if each[1] != EVENT_STREAM):
        for value in ("-1", "9" * 30, "%ff%00", "a/b"):
            odd = re.sub(r"{\w+}", value, path)
            assert is_no_fault(ask(one_node, method, odd, {})), odd
            # A node takes a while to measure its resource use.
            for name in PARAMETERS.split() if method == "GET" and "/stats" not in path else ():
                target = f"{filled[path]}?{name}={value}"
                assert is_no_fault(ask(one_node, method, target)), target


def test_no_field_is_a_fault(one_node, filled):
    usual = document("web") | {"Target": {"Group": "g"}, "JobHCL": "x", "JobVersion": 9}
    usual |= {"Name": "pool"}
    for method, path in ROUTES:
        for field in FIELDS.split() if method == "PUT" and not READS_NO_BODY.search(path) else ():
            for value in VALUES:
                answer = ask(one_node, method, filled[path], usual | {field: value})
                assert is_no_fault(answer), (path, field, value)
    assert "Traceback" not in log_of(one_node)
