"""The routes of stacks."""

import json
from contextlib import closing

import pytest

from tests.api.calls import document, send
from tests.api.tenants import Holder, paths, rule, token
from tests.conformance.cluster import Cluster, wait


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    cluster.close()


def job(name, **fields):
    return document(name, **fields)["Job"]


def test_a_stack_is_put_listed_and_deleted_with_an_event_for_each(server):
    answer = server.put("/v1/stack/one", {"Jobs": [job("one_web")]})
    assert [(each["Name"], each["Change"]) for each in answer["Services"]] == [("web", "created")]
    assert "one" in [each["Name"] for each in server.get("/v1/stacks")]
    assert server.get("/v1/stack/one")["Services"] == [
        {"Name": "web", "JobID": "one_web", "Tasks": {"web": "main"}}
    ]

    server.delete("/v1/stack/one")

    admin = Holder(server, server.token)
    wait(lambda: admin("GET", "/v1/stack/one").status == 404, "the removal")
    assert server.get("/v1/jobs?prefix=one_") == []
    kinds = []
    with closing(send(server, "GET", "/v1/event/stream?topic=Stack:one&index=1")) as connection:
        stream = connection.getresponse()
        while "StackRemoved" not in kinds:
            kinds += (each["Type"] for each in json.loads(stream.readline()).get("Events", ()))
    assert kinds == ["StackDeployed", "StackRemoved"]


def test_a_stack_that_was_a_variable_is_adopted_with_its_key(server):
    meta = {"roost_stack": "old", "roost_service": "web"}
    server.put("/v1/jobs", document("old_web", Meta=meta))
    server.put("/v1/network/old_default", {})
    items = {"format": "1", "key": "ab" * 32, "networks": "old_default", "volumes": "", "jobs": ""}
    server.put("/v1/var/roost/stacks/old", {"Items": items})

    stack = server.get("/v1/stack/old")

    assert (stack["Networks"], stack["Revision"]) == (["old_default"], 1)
    assert server.get("/v1/var/roost/stacks/old")["Items"] == {"format": "2", "key": "ab" * 32}
    assert server.get("/v1/job/old_web")["Version"] == 0


def test_a_reader_is_shown_no_secret_and_a_writer_deletes_no_volume_unless_it_may(server):
    secret = job("shy_db")
    secret["TaskGroups"][0]["Tasks"][0]["Env"] = {"PASSWORD": "hunter22"}
    files = {"roost/files/shy_db/1": {"data": "hunter22"}}
    server.put("/v1/stack/shy", {"Jobs": [secret], "Files": files, "Key": "abcdef12"})
    reader = token(server, rule("default", "read-job", "list-jobs"))
    for path in ("/v1/stacks", "/v1/stack/shy", "/v1/var/roost/stacks/shy"):
        text = reader("GET", path).text
        assert "hunter22" not in text
        assert "abcdef12" not in text
    assert reader("PUT", "/v1/stack/shy", {"Jobs": [], "DryRun": True}).status == 403
    refusal = token(server, rule("default", "submit-job"))("DELETE", "/v1/stack/shy?volumes=true")
    assert (refusal.status, "host-volume-delete" in refusal.text) == (403, True)


def test_a_rule_that_denies_a_stacks_key_guards_it_from_every_write(server):
    for priority in (1, 2):
        server.put("/v1/stack/held", {"Jobs": [job("held_web", Priority=priority)]})
    writer = token(server, rule("default", "submit-job", inside=paths("roost/stacks/held", "deny")))
    assert writer("PUT", "/v1/stack/held", {"Jobs": []}).status == 403
    assert writer("PUT", "/v1/stack/held/rollback", {}).status == 403
    assert writer("DELETE", "/v1/stack/held").status == 403
    assert writer("PUT", "/v1/stack/free", {"Jobs": []}).status == 200


@pytest.mark.parametrize(
    ("name", "body", "said"),
    [
        ("Bad", {"Jobs": []}, "lower-case"),
        ("bad", {"Jobs": [], "Prun": True}, "unknown field `Prun`"),
        ("bad", {"Jobs": [], "Key": "xyz"}, "Key"),
        ("bad", {"Jobs": [job("a"), job("a")]}, 'services.a: the job "a" is given twice'),
        ("bad", {"Jobs": [job("a", Meta={"roost_stack": "other"})]}, "is not the stack's"),
        ("bad", {"Jobs": [job("a")], "Files": {"app/db": {"a": "b"}}}, "not under roost/files/"),
        ("bad", {"Jobs": [{"ID": "a"}], "ExternalVolumes": ["v"]}, "\nvolumes.v: "),
    ],
)
def test_a_bad_deploy_is_refused_by_name(server, name, body, said):
    answer = Holder(server, server.token)("PUT", f"/v1/stack/{name}", body)
    assert (answer.status, said in answer.text) == (400, True), answer.text
    assert name not in [each["Name"] for each in server.get("/v1/stacks")]
