"""Slow and very many clients, on a real server that has few descriptors."""

import socket
from contextlib import ExitStack, closing, suppress

import pytest

from tests.api.calls import ask, document, log_of, receive, send
from tests.conformance.cluster import Cluster, holds, wait

ROOM = 200


class Cramped(Cluster):
    def command(self, name, argv):
        return ["prlimit", f"--nofile={ROOM + 128}", *argv] if name == "server" else argv


@pytest.fixture(scope="module")
def cramped(tmp_path_factory):
    with closing(Cramped(tmp_path_factory.mktemp("cramped"))) as cluster:
        cluster.add_node("n1")
        yield cluster


def opened(cluster, stack, text):
    line = stack.enter_context(socket.create_connection((cluster.host, cluster.port), 30))
    line.sendall(text.encode())
    return line


def head(cluster, line, *more):
    fields = (f"{line} HTTP/1.1", "Host: h", f"X-Nomad-Token: {cluster.token}", *more)
    return "".join(f"{each}\r\n" for each in fields) + "\r\n"


def counted(cluster, name, reason):
    counters = cluster.get("/v1/metrics")["Counters"]
    return sum(
        c["Count"] for c in counters if (c["Name"], c["Labels"].get("reason")) == (name, reason)
    )


def refusal(cluster, stack):
    """The server cuts slow clients off, so the room that they leave is filled again first."""
    for _ in range(ROOM):
        if (answer := ask(cluster, "GET", "/v1/nodes")).status == 429:
            return answer
        opened(cluster, stack, head(cluster, "GET /v1/nodes?index=999999"))
    raise AssertionError("the server takes requests without end")


def test_a_node_stays_up_and_another_joins_while_clients_fill_the_server(cramped):
    before = cramped.get(f"/v1/node/{cramped.nodes['n1'].id}")
    cramped.put("/v1/jobs", document("large", 0, Meta={f"k{i}": "v" * 999 for i in range(200)}))
    with ExitStack() as stack:
        for _ in range(10):  # These never read.
            opened(cramped, stack, head(cramped, "GET /v1/job/large?pretty") * 50)
        for _ in range(10):
            opened(cramped, stack, head(cramped, "PUT /v1/jobs", "Content-Length: 99") + "{")
        for _ in range(ROOM):
            opened(cramped, stack, head(cramped, "GET /v1/nodes?index=999999"))
        for _ in range(ROOM):
            opened(cramped, stack, "GET /v1/nodes HTTP/1.1\r\nHo")
        assert refusal(cramped, stack).headers["Retry-After"] == "1"

        newcomer = cramped.add_node("n2", ready=False)
        wait(lambda: "has joined" in (newcomer.home / "agent.log").read_text(), "n2 to join")
        holds(lambda: refusal(cramped, stack), "a full server", seconds=4.5)
    after = wait(lambda: cramped.get(f"/v1/node/{before['ID']}"), "room again")
    assert (after["Status"], after["Events"]) == ("ready", before["Events"])
    assert counted(cramped, "roost.http.cut_off", "room") > 0
    assert "Traceback" not in log_of(cramped)


def test_a_server_with_no_room_for_a_node_says_so(tmp_path):
    with closing(Cramped(tmp_path, heartbeat_timeout=60)) as cluster, ExitStack() as stack:
        upgrade = ("Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13")
        dial = head(cluster, "GET /internal/link", *upgrade, f"Sec-WebSocket-Key: {'A' * 22}==")
        for _ in range(ROOM + 1):
            opened(cluster, stack, dial)
        wait(lambda: f"all {ROOM} connections are in use" in log_of(cluster), "the warning")


def test_one_token_cannot_take_all_the_room(cramped):
    cramped.put("/v1/acl/policy/look", {"Name": "look", "Rules": 'node { policy = "read" }'})
    token = cramped.put("/v1/acl/token", {"Type": "client", "Policies": ["look"]})
    its = {"X-Nomad-Token": token["SecretID"]}
    with ExitStack() as stack:
        for _ in range(ROOM // 8):
            stack.enter_context(closing(send(cramped, "GET", "/v1/nodes?index=999999", None, its)))
        wait(lambda: ask(cramped, "GET", "/v1/nodes", None, its).status == 429, "its share to fill")
        assert ask(cramped, "GET", "/v1/nodes").status == 200
        assert ask(cramped, "GET", "/v1/agent/health", None, {}).status == 200


def test_large_uploads_are_bounded_together_while_small_writes_go_on(cramped):
    with ExitStack() as stack:
        for _ in range(16):
            opened(cramped, stack, head(cramped, "PUT /v1/jobs", f"Content-Length: {2**24}"))
        assert ask(cramped, "PUT", "/v1/jobs", document("small", 0)).status == 200
        answer = receive(send(cramped, "PUT", "/v1/jobs", b" " * 20_000))
        assert (answer.status, "too many uploads" in answer.text) == (429, True)


def test_headers_without_end_are_cut_off(cramped):
    with ExitStack() as stack, suppress(ConnectionError):
        text = "GET / HTTP/1.1\r\n" + "".join(f"X-{i}: {'v' * 8000}\r\n" for i in range(20))
        assert opened(cramped, stack, text).recv(1) == b""
    assert counted(cramped, "roost.http.cut_off", "headers") == 1
