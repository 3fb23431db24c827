"""The command line's connections, against aiohttp's server and against raw bytes."""

import asyncio
import contextlib
import select
import socket
import threading

import pytest
from aiohttp import web

from roost.cli.client import Client
from roost.cli.cluster import Cluster
from roost.cli.connection import connect
from roost.cli.http import BadAnswer, Connection
from roost.cli.websocket import Closed, WebSocket, handshake_headers


class Trickle:
    """A socket that gives one byte at a time."""

    def __init__(self, data):
        self._bytes = (bytes([each]) for each in data)

    def recv(self, _):
        return next(self._bytes, b"")

    def setblocking(self, _):
        pass


def body_of(reply):
    return b"".join(Connection(Trickle(reply), "host").receive().body)


CHUNKED = b"HTTP/1.1 200 OK\r\ntransfer-encoding: Chunked\r\n\r\n"


@pytest.mark.parametrize(
    "reply",
    [
        b"HTTP/1.1 200 OK\r\nCONTENT-LENGTH:  11\r\n\r\nhello\r\nyou!more",
        b"HTTP/1.0 200 OK\r\n\r\nhello\r\nyou!",
        b"HTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\nHTTP/1.1 200 OK\r\n\r\nhello\r\nyou!",
        CHUNKED + b"1;name=value\r\nh\r\nA\r\nello\r\nyou!\r\n0\r\nTrailer: x\r\n\r\nmore",
    ],
)
def test_a_body_is_read_however_it_is_framed_and_split(reply):
    assert body_of(reply) == b"hello\r\nyou!"


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (CHUNKED + b"2\r\nhi\r\n", "cut short"),
        (CHUNKED + b"2\r\nhi!\r\n0\r\n\r\n", "not HTTP"),
        (CHUNKED + b"-2\r\nhi\r\n", "not HTTP"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: many\r\n\r\n", "not HTTP"),
    ],
)
def test_a_broken_answer_is_an_error(reply, cause):
    with pytest.raises(BadAnswer, match=cause):
        body_of(reply)


async def peer(request):
    answer = web.json_response([request.transport.get_extra_info("peername")[1]])
    if "close" in request.query:
        answer.force_close()
    return answer


async def echo(request):
    line = web.WebSocketResponse(autoping=False)
    await line.prepare(request)
    await line.ping(b"there?")
    async for message in line:
        if message.data == "bye":
            await line.close(message=b"that is all")
        else:
            await line.send_str(message.data if isinstance(message.data, str) else "pong")
    return line


@pytest.fixture
def client(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr("roost.cli.client._REUSE_S", 60)
    app, loop = web.Application(), asyncio.new_event_loop()
    app.add_routes([web.route("*", "/peer", peer), web.get("/echo", echo)])
    runner = web.AppRunner(app, shutdown_timeout=0.1)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", 0).start())
    (thread := threading.Thread(target=loop.run_forever)).start()
    yield Client(Cluster(f"http://127.0.0.1:{runner.addresses[0][1]}", "token"))
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.run_until_complete(runner.cleanup())
    loop.close()


def test_reads_share_a_connection_and_a_write_gets_its_own(client):
    first = client.get("/peer")
    assert client.get("/peer") == first
    assert client.put("/peer", {}) != first


def test_a_connection_that_the_server_closes_is_not_used_again(client):
    assert client.get("/peer", close=1) != client.get("/peer")


def test_messages_of_every_length_pass_and_a_ping_is_answered(client):
    texts = ["x" * size for size in (0, 1, 125, 126, 2**16 - 1, 2**16, 2**21)]
    heard = []
    with contextlib.closing(client.upgrade("/echo", handshake_headers())) as connection:
        line = WebSocket(connection.socket, connection.unread)
        for text in texts:
            line.send(text)
        with pytest.raises(Closed, match="that is all"):
            while True:
                for message in line.receive():
                    heard.append(message)
                    if len(heard) == len(texts) + 1:
                        line.send("bye")
                line.flush()
                select.select([line.socket], [line.socket] * bool(line.unsent), [])
    assert sorted(heard) == sorted([*texts, "pong"])


def test_a_message_may_come_in_fragments():
    line, heard = WebSocket(Trickle(b"\x01\x02he\x8a\x00\x80\x03llo"), b""), []
    with pytest.raises(Closed):
        while True:
            heard += line.receive()
    assert heard == ["hello"]


def test_a_tunnel_is_open_once_the_proxy_has_sent_its_head():
    answer = Connection(Trickle(b"HTTP/1.1 200 Connection established\r\n\r\n"), "host").receive()
    assert (answer.status, answer.reason) == (200, "Connection established")


def test_a_proxy_is_asked_for_a_tunnel_with_its_login(monkeypatch):
    asked = []

    def refuse():
        with proxy.accept()[0] as line:
            asked.append(line.recv(4096))
            line.sendall(b"HTTP/1.1 407 Who\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as proxy:
        threading.Thread(target=refuse, daemon=True).start()
        monkeypatch.setenv("http_proxy", f"http://me:p%40ss@127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        with pytest.raises(OSError, match="the proxy answered 407 Who"):
            connect("http://roost.invalid:4646", 5)
    assert asked[0].startswith(b"CONNECT roost.invalid:4646 HTTP/1.1\r\n")
    assert b"Proxy-Authorization: Basic bWU6cEBzcw==\r\n" in asked[0]
