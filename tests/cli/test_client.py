import contextlib
import socket
import socketserver
import threading

import pytest

from roost.cli.client import Client, Unreachable
from roost.cli.cluster import Cluster
from roost.cli.known_servers import known_servers
from tests.conformance.cluster import free_port


@contextlib.contextmanager
def answering(reply):
    """The address of a server that gives `reply` to one request."""

    def serve():
        connection, _ = listener.accept()
        with connection:
            connection.recv(65536)
            connection.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


def test_an_unreachable_server_gets_one_sentence(terminal):
    address = f"http://127.0.0.1:{free_port()}"
    [line] = terminal.with_env(ROOST_ADDR=address)("job", "status", exits=1).err.splitlines()
    assert f"cannot reach a server at {address} (Connection refused)" in line


@pytest.mark.parametrize(
    ("token", "cause"), [("wrong", "refused the token"), ("", "needs a token")]
)
def test_a_token_that_does_not_work_gets_one_sentence(roost, token, cause):
    [line] = roost.with_env(ROOST_TOKEN=token)("job", "status", exits=1).err.splitlines()
    assert cause in line


def test_loopback_is_reached_without_the_proxy(roost):
    proxy = f"http://127.0.0.1:{free_port()}"
    assert "n1" in roost.with_env(http_proxy=proxy, no_proxy="")("node", "status").out


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (b"", "lost the server"),
        (b"SSH-2.0-\x1b[2J\r\n", "lost the server"),
        (b"HTTP/1.0 200 OK\r\n\r\n<html>", "is no Roost server"),
        (b"HTTP/1.0 200 OK\r\nContent-Length: 9\r\n\r\n[", "cut short"),
        (b"HTTP/1.0 502 Bad Gateway\r\nContent-Type: text/html\r\n\r\n<html>\n", "502 Bad Gateway"),
        (b"HTTP/1.0 302 Found\r\nLocation: /elsewhere\r\n\r\n", "302 Found"),
        (b"HTTP/1.0 500 Oops\r\n\r\nbroken\x1b[2J", r"broken\x1b[2J"),
    ],
)
def test_a_strange_answer_gets_one_sentence(terminal, reply, cause):
    with answering(reply) as address:
        [line] = terminal.with_env(ROOST_ADDR=address)("job", "status", exits=1).err.splitlines()
    assert cause in line
    assert line.isprintable()


def http(status, body, *headers):
    head = [f"HTTP/1.0 {status} Whatever", f"Content-Length: {len(body)}", *headers]
    return "\r\n".join([*head, "", body]).encode()


@contextlib.contextmanager
def serving(reply, cluster="one"):
    """A server that passes a probe, and gives `reply` to all else. Yields what else it is asked."""
    asked = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            request = self.request.recv(65536)
            is_probe = b"X-Nomad-Token" not in request
            asked.extend([] if is_probe else [request.split()[0]])
            self.request.sendall(
                http(200, "", f"X-Roost-Cluster: {cluster}") if is_probe else reply
            )

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}", asked
        finally:
            server.shutdown()


@pytest.fixture
def new_command(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))

    def client(*addresses):
        known_servers.cache_clear()
        return Client(Cluster(",".join(addresses), "token"))

    return client


@pytest.mark.parametrize("reply", [b"", http(503, "this server no longer leads the cluster")])
def test_a_read_is_repeated_elsewhere_and_a_write_in_doubt_is_not(new_command, reply):
    with serving(reply) as (bad, _), serving(http(200, "7")) as (good, asked):
        assert new_command(bad, good).get("/v1/x") == 7
        with pytest.raises(Unreachable):
            new_command(bad, good).delete("/v1/x")
    assert asked == [b"GET"]


def test_a_write_passes_a_dead_server_and_one_without_a_leader(new_command):
    dead = f"http://127.0.0.1:{free_port()}"
    with serving(http(503, "No cluster leader")) as (lone, _), serving(http(200, "7")) as (good, _):
        assert new_command(dead, lone, good).delete("/v1/x") == 7


@pytest.mark.parametrize(("cluster", "requests"), [("one", [b"GET"]), ("another", [])])
def test_a_learned_server_gets_the_token_only_in_the_same_cluster(new_command, cluster, requests):
    with serving(http(200, "7"), cluster) as (learned, asked):
        naming = http(200, "1", "X-Roost-Cluster: one", f"X-Roost-Servers: {learned}")
        with serving(naming) as (given, _):
            assert new_command(given).get("/v1/x") == 1
        with contextlib.nullcontext() if requests else pytest.raises(Unreachable, match=cluster):
            assert new_command(given).get("/v1/x") == 7
    assert asked == requests
