import contextlib
import socket
import threading

import pytest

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
