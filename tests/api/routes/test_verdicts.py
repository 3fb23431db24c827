"""The `status` routes. What they decide is tested in the core."""

import json
from contextlib import closing

from tests.api.calls import ask, document, receive, refusal, send
from tests.api.tenants import rule, token
from tests.conformance.cluster import wait

NEVER_AGAIN = {"RestartPolicy": {"Attempts": 0, "Mode": "fail"}}


def member(stack, service, count=0, **more):
    meta = {"roost_stack": stack, "roost_service": service}
    return document(f"{stack}_{service}", count, Meta=meta, **more)


def test_a_blocking_query_hears_of_a_change_to_any_of_a_stacks_jobs(one_node):
    one_node.put("/v1/jobs", member("shop", "db"))
    one_node.put("/v1/jobs", member("shop", "web"))
    before = ask(one_node, "GET", "/v1/stack/shop/status")
    assert before.json["Message"] == 'Stack "shop" is stopped, with 2 services.'
    with closing(send(one_node, "GET", f"/v1/stack/shop/status?index={before.index}")) as waiting:
        one_node.put("/v1/jobs", member("shop", "web", 1, Datacenters=["nowhere"]))
        after = receive(waiting).json
    assert (after["State"], after["Outcome"]) == ("waiting", "unplaced")
    assert after["Message"] == 'Stack "shop" is waiting in 1 of 2 services: web.'
    assert [(each["Service"], each["Blocked"]) for each in after["Services"]] == [
        ("db", False),
        ("web", True),
    ]


def test_the_answer_counts_every_allocation_and_lists_ten(one_node):
    small = {"Resources": {"CPU": 1, "MemoryMB": 10}}
    change = one_node.put("/v1/jobs", document("many", 12, small))
    status = one_node.get(f"/v1/job/many/status?since={change['Index']}")
    assert (status["Groups"][0]["Wanted"], len(status["Allocations"])) == (12, 10)
    ask(one_node, "DELETE", "/v1/job/many?purge=true")
    status = one_node.get(f"/v1/job/many/status?since={change['Index']}")
    assert status["Message"] == 'Job "many" was purged before this version was up.'
    assert refusal(one_node, "GET", "/v1/job/many/status", status=404) == 'job not found: "many"'


def test_a_reader_is_shown_no_secret_that_a_failure_quotes(one_node):
    task = {"Config": {"command": "/hunter2"}} | NEVER_AGAIN
    one_node.put("/v1/jobs", member("vault", "safe", 1, task=task))
    reader = token(one_node, rule("default", "read-job"))
    for path in ("/v1/job/vault_safe/status", "/v1/stack/vault/status"):
        wait(lambda path=path: "hunter2" in json.dumps(one_node.get(path)), "the task to fail")
        text = reader("GET", path).text
        assert "Driver Failure" in text
        assert "hunter2" not in text


def test_what_is_unknown_or_malformed_is_refused_by_name(one_node):
    assert '"nope"' in refusal(one_node, "GET", "/v1/stack/nope/status", status=404)
    assert '"nope"' in refusal(one_node, "GET", "/v1/job/nope/status?since=5", status=404)
    assert "since" in refusal(one_node, "GET", "/v1/job/nope/status?since=soon")
