"""Blocking queries and lists."""

import select
from urllib.parse import quote

import pytest

from tests.api.calls import ask, document, receive, send
from tests.api.tenants import rule, token
from tests.conformance.cluster import wait


@pytest.mark.parametrize("part", ["", "/summary", "/versions", "/evaluations", "/scale"])
def test_a_blocking_query_wakes_for_its_own_job_only(one_node, part):
    def change(name, turn):
        one_node.put("/v1/jobs", document(name, count=0, Meta={"turn": f"{part}{turn}"}))

    change("mine", 1)
    index = ask(one_node, "GET", f"/v1/job/mine{part}").index
    blocked = send(one_node, "GET", f"/v1/job/mine{part}?index={index}")
    change("other", 1)
    assert select.select([blocked.sock], [], [], 0.2)[0] == []
    change("mine", 2)
    assert receive(blocked).index > index


def test_a_wait_that_runs_out_answers_with_the_same_index(one_node):
    index = ask(one_node, "GET", "/v1/nodes").index
    answer = ask(one_node, "GET", f"/v1/nodes?index={index}&wait=50ms")
    assert (answer.index, len(answer.json)) == (index, 1)


@pytest.mark.parametrize("reverse", [False, True])
def test_pages_hold_each_job_of_a_prefix_once(one_node, reverse):
    names = ["page-%41", "page-a&b", "page-a/b", "page-z", "page-\xe9"]
    for name in ("pag", *names):
        one_node.put("/v1/jobs", document(name, count=0))
    path, pages, token = f"/v1/jobs?prefix=page-&per_page=2&reverse={reverse}", [], ""
    while token is not None:
        answer = ask(one_node, "GET", f"{path}&next_token={quote(token)}")
        pages.append([each["ID"] for each in answer.json])
        token = answer.headers["X-Nomad-NextToken"]
    for name in names:
        one_node.delete(f"/v1/job/{quote(name)}?purge=true")
    names.sort(reverse=reverse)
    assert pages == [names[:2], names[2:4], names[4:]]


def test_a_long_list_is_streamed_whole(cluster):
    cluster.add_node("n1", cpu=10**6, memory=10**6).freeze()  # So that it starts no task.
    body = document("many", count=1001, task={"LogConfig": {"MaxFiles": 1, "MaxFileSizeMB": 1}})
    body["Job"]["TaskGroups"][0]["EphemeralDisk"] = {"SizeMB": 10}
    cluster.put("/v1/jobs", body)
    wait(lambda: len(cluster.allocations("many")) == 1001, "all to be placed", 10)
    cluster.nodes["n1"].kill()
    answer = ask(cluster, "GET", "/v1/allocations?per_page=1001")
    ids = [each["ID"] for each in answer.json]
    assert answer.headers["Transfer-Encoding"] == "chunked"
    assert (len(ids), ids) == (1001, sorted(set(ids)))
    assert [each["ID"] for each in cluster.get(f"/v1/allocations?prefix={ids[7][:8]}")] == [ids[7]]
    cluster.server.kill()


def test_a_list_that_was_just_sent_is_not_sent_after_a_commit_or_to_other_rights(cluster):
    cluster.put("/v1/namespace/other", {})
    tenant = token(cluster, rule("other", "list-jobs"))
    for count, (name, space) in enumerate([("a", "default"), ("b", "other")], 1):
        cluster.put(f"/v1/jobs?namespace={space}", document(name, 0))
        assert len(cluster.get("/v1/jobs?namespace=*")) == count
    assert [each["ID"] for each in tenant.get("/v1/jobs?namespace=*")] == ["b"]
    assert [each["ID"] for each in cluster.get("/v1/jobs?namespace=default")] == ["a"]


def test_a_filter_sees_an_allocations_fields_whether_or_not_the_list_shows_them(one_node):
    one_node.put("/v1/jobs", document("sought"))
    (stub,) = wait(lambda: one_node.get("/v1/job/sought/allocations"), "the allocation")
    whole = one_node.get(f"/v1/allocation/{stub['ID']}")
    assert (stub["Name"], stub["NodeName"]) == (f"sought.{stub['TaskGroup']}[0]", "n1")
    for expression in ("JobID == sought", f'DeploymentID == "{whole["DeploymentID"]}"'):
        found = one_node.get(f"/v1/allocations?filter={quote(expression)}")
        assert [each["ID"] for each in found] == [stub["ID"]]
