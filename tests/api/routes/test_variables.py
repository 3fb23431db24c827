import pytest

from tests.api.calls import ask, document, log_of, receive, refusal, send

SECRET = "a-value-that-must-stay-secret"


def put(cluster, path, **items):
    return cluster.put(f"/v1/var/{path}", {"Items": items or {"v": SECRET}})


def restart(cluster):
    cluster.server.start()
    cluster.wait_for_leader()


def test_a_lost_check_and_set_answers_with_the_variable_that_won(one_node):
    first = put(one_node, "cas?cas=0", v="1")
    for method in ("PUT", "DELETE"):
        lost = ask(one_node, method, "/v1/var/cas?cas=1", {"Items": {"v": "2"}})
        assert (lost.status, lost.json) == (409, first)
    assert ask(one_node, "DELETE", f"/v1/var/cas?cas={first['ModifyIndex']}").status == 204
    assert refusal(one_node, "GET", "/v1/var/cas", status=404) == "variable not found"


def test_a_reader_of_a_missing_variable_is_woken_by_that_one_alone(one_node):
    index = ask(one_node, "GET", "/v1/var/late").index
    waiting = send(one_node, "GET", f"/v1/var/late?index={index + 1}")
    put(one_node, "other")
    put(one_node, "late", v="here")
    assert receive(waiting).json["Items"] == {"v": "here"}


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("a", {}, "at least one entry"),
        ("a", {"Items": {"v": 1}}, "Expected `str`"),
        ("a", {"Items": {"v": "x" * 2**16}}, "the size of Items"),
        ("a?lock-acquire", {"Items": {"v": ""}}, "locks on variables"),
        ("a.b", {"Items": {"v": ""}}, 'not "a.b"'),
        ("a?namespace=nope", {"Items": {"v": ""}}, 'no namespace "nope"'),
    ],
)
def test_a_wrong_variable_is_refused_by_name(one_node, path, body, message):
    assert message in refusal(one_node, "PUT", f"/v1/var/{path}", body)


def test_an_allocation_reads_its_own_paths_and_nothing_else(one_node):
    own = ["nomad/jobs", "nomad/jobs/app", "nomad/jobs/app/g", "nomad/jobs/app/g/main"]
    files = ["roost/files/app/1", "roost/files/app2/1", "roost/files/app/deeper/1"]
    for path in [*own, "nomad/jobs/app2", "nomad/jobs/app/h", *files]:
        put(one_node, path)
    one_node.put("/v1/jobs", document("app"))
    [allocation] = one_node.get("/v1/job/app/allocations")
    headers = {"X-Nomad-Token": one_node.token, "X-Roost-Allocation": allocation["ID"]}

    def answer(method, path):
        return ask(one_node, method, path, headers=headers)

    listed = [each["Path"] for each in answer("GET", "/v1/vars?namespace=*").json]
    assert listed == [*own, files[0]]
    assert [answer("GET", f"/v1/var/{path}").status for path in files] == [200, 403, 403]
    assert {answer("GET", f"/v1/var/{path}").status for path in own} == {200}
    denied = answer("GET", "/v1/var/nomad/jobs/app2")
    assert (denied.status, ", ".join(own) in denied.text) == (403, True)
    assert answer("GET", "/v1/var/nomad/jobs?namespace=other").status == 403
    assert answer("DELETE", "/v1/var/nomad/jobs").status == 403


def test_no_value_is_on_disk_and_a_wrong_key_loses_nothing(cluster):
    put(cluster, "findable-path")
    cluster.server.kill()
    [key] = cluster.server.home.rglob("root-key")
    stored = b"".join(each.read_bytes() for each in key.parent.glob("journal.db*"))
    assert SECRET.encode() not in stored
    assert key.stat().st_mode & 0o777 == 0o600

    (wrong := cluster.root / "wrong").write_text("w" * 32)
    cluster.server.argv += ["--key-file", str(wrong)]
    restart(cluster)
    for method in ("GET", "PUT"):
        text = refusal(cluster, method, "/v1/var/findable-path", {"Items": {"v": ""}}, status=503)
        assert "is not the key" in text
    assert "variables are locked" in log_of(cluster)

    del cluster.server.argv[-2:]
    cluster.server.kill()
    key.unlink()  # The token makes it again.
    restart(cluster)
    assert cluster.get("/v1/var/findable-path")["Items"] == {"v": SECRET}
