"""A node's WebSocket to its server, kept up for as long as the node lives.

Losing the server stops nothing. Each new kind of trouble is logged once, and the node dials again:
quickly at first, since a server restarts in well under a second.

A server answers no heartbeat, so the node pings it too. A ping carries the time at which it was
sent, and its answer proves that the server still held the link then, however late it is read.
"""

import asyncio
import logging
import os
import random
import socket
import struct
from contextlib import suppress
from typing import Protocol

import aiohttp
import msgspec
from yarl import URL

from roost.host.errors import StartupError
from roost.keeper.wire import steady_ns
from roost.model import messages
from roost.model.messages import Assignments, Call, Welcome
from roost.model.node import Fingerprint
from roost.model.record import SECOND
from roost.node.lifetime import run_until
from roost.protocol.node_session import NodeSession
from roost.runner.node import Actions

log = logging.getLogger(__name__)

Socket = aiohttp.ClientWebSocketResponse

_FIRST_RETRY_S, _SLOWEST_RETRY_S = 0.05, 2.0
_HANDSHAKE_S = 30
_MAX_HANDSHAKES = 64  # A fleet must not overflow the server's queue of connections.
_UNACKNOWLEDGED_DATA_MS = 20_000
_BEATS_PER_PING = 4
_PONG_WAIT_S = 10
_FASTEST_PING_S = 0.05
_TIMER_SLACK_S = 0.002
_PING = struct.Struct("!q")
_CONTROL_FRAMES = (aiohttp.WSMsgType.PING, aiohttp.WSMsgType.PONG)
_DECODER: msgspec.msgpack.Decoder[messages.FromServer] = msgspec.msgpack.Decoder(
    messages.FromServer
)


class Trouble(Exception):
    """Why there is no link, as a sentence."""


class TokenRefused(Trouble):
    pass


class LinkOwner(Protocol):
    def fingerprint(self, local_address: str) -> Fingerprint: ...

    def welcomed(self) -> None: ...

    def assigned(self, message: Assignments) -> None: ...

    def ping_interval_ns(self) -> int | None: ...

    def heard(self, asked_ns: int) -> None: ...

    def called(self, call: Call) -> None: ...


class Dialer:
    """Opens WebSockets to one server."""

    def __init__(self, server: str, token: str) -> None:
        self._url = _server_url(server)
        self.server = str(self._url)
        if not token.isprintable():
            raise StartupError("the token holds a line break or another control character")
        self._http = aiohttp.ClientSession(
            headers={"X-Nomad-Token": token},
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=_HANDSHAKE_S, sock_connect=5),
        )
        self._handshakes = asyncio.Semaphore(_MAX_HANDSHAKES)
        self._complaint = ""

    async def dial(self, path: str, autoping: bool = True) -> Socket:
        try:
            async with self._handshakes:
                link = await self._http.ws_connect(
                    self._url.with_path(path),
                    autoping=autoping,
                    max_msg_size=0,  # A full list of assignments holds every job on the node.
                    timeout=aiohttp.ClientWSTimeout(ws_close=1),
                )
        except aiohttp.WSServerHandshakeError as error:
            if error.status in (401, 403):
                raise TokenRefused(
                    f"the server at {self.server} refused this node's token; check ROOST_TOKEN"
                ) from None
            answer = f"answered HTTP {error.status}, and not as a Roost server does"
            raise Trouble(f"{self.server} {answer}") from None
        except (aiohttp.ClientError, OSError) as error:
            raise Trouble(f"cannot reach the server at {self.server}: {_cause(error)}") from None
        # Heartbeats that the server's machine never acknowledges then break the link.
        if connection := link.get_extra_info("socket"):
            with suppress(OSError):
                option = (socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _UNACKNOWLEDGED_DATA_MS)
                connection.setsockopt(*option)
        return link

    def complain(self, complaint: str) -> None:
        if complaint != self._complaint:
            self._complaint = complaint
            log.warning("%s (tasks run on, and the node keeps trying)", complaint)

    def recovered(self) -> None:
        if self._complaint:
            self._complaint = ""
            log.info("the server at %s is answering", self.server)

    async def aclose(self) -> None:
        await self._http.close()


class Link:
    def __init__(self, dialer: Dialer, session: NodeSession, owner: LinkOwner) -> None:
        self._dialer, self._session, self._owner = dialer, session, owner
        self._has_news = asyncio.Event()
        self._retry_s = _FIRST_RETRY_S
        self._ping_now = False
        self._has_joined = session.stamp is not None

    def report(self, actions: Actions) -> None:
        if actions.reports or actions.volumes or actions.applied:
            self._session.report(actions.reports, actions.volumes, actions.applied)
            self._has_news.set()

    async def keep_up(self) -> None:
        """Raises StartupError if the token is refused before the node has ever joined."""
        while True:
            try:
                await self._converse()
            except Trouble as trouble:
                if isinstance(trouble, TokenRefused) and not self._has_joined:
                    raise StartupError(str(trouble)) from None
                self._dialer.complain(str(trouble))
            await asyncio.sleep(self._retry_s * random.uniform(0.5, 1))
            self._retry_s = min(1.5 * self._retry_s, _SLOWEST_RETRY_S)

    async def _converse(self) -> None:
        async with await self._dialer.dial(messages.LINK_PATH, autoping=False) as link:
            welcome = await self._greet(link)
            if welcome is None:
                return
            self._has_joined = True
            self._dialer.recovered()
            self._owner.welcomed()
            self._retry_s = _FIRST_RETRY_S
            heartbeat_s = welcome.heartbeat_interval_ns / SECOND
            await run_until(self._listen(link, heartbeat_s), self._speak(link, heartbeat_s))

    async def _listen(self, link: Socket, heartbeat_s: float) -> None:
        patience_s = _BEATS_PER_PING * heartbeat_s + _PONG_WAIT_S
        try:
            while message := await self._receive(link, patience_s):
                self._take(message)
        except TimeoutError:
            raise Trouble(f"the server at {self._dialer.server} has stopped answering") from None

    async def _greet(self, link: Socket) -> Welcome | None:
        if (local := link.get_extra_info("sockname")) is None:
            return None
        hello = self._session.hello(self._owner.fingerprint(local[0]))
        with suppress(OSError, aiohttp.ClientError):
            async with asyncio.timeout(_HANDSHAKE_S):
                await link.send_bytes(msgspec.msgpack.encode(hello))
                if isinstance(answer := await self._receive(link, _HANDSHAKE_S), Welcome):
                    if objection := self._session.objection(answer):
                        raise Trouble(f"leaving the server at {self._dialer.server}: {objection}")
                    return answer
        return None

    async def _receive(self, link: Socket, patience_s: float) -> messages.FromServer | None:
        while (frame := await link.receive(patience_s)).type in _CONTROL_FRAMES:
            if frame.type is aiohttp.WSMsgType.PING:
                with suppress(OSError, aiohttp.ClientError):
                    await link.pong(frame.data)
            elif len(frame.data) == _PING.size and self._session.in_step:
                self._owner.heard(*_PING.unpack(frame.data))
        if frame.type is not aiohttp.WSMsgType.BINARY:
            return None
        server = f"the server at {self._dialer.server}"
        try:
            message = _DECODER.decode(frame.data)
        except msgspec.DecodeError as error:
            self._retry_s = _SLOWEST_RETRY_S
            raise Trouble(f"{server} sent what this node cannot read: {error}") from None
        if isinstance(message, messages.Refusal):
            self._retry_s = _SLOWEST_RETRY_S
            raise Trouble(f"{server} refused this node: {message.reason}")
        return message

    def _take(self, message: messages.FromServer) -> None:
        match message:
            case Assignments():
                verdict = self._session.judge(message)
                if verdict.apply:
                    self._owner.assigned(message)
                    if self._owner.ping_interval_ns() is not None:
                        self._ping_now = True
                        self._has_news.set()
                elif verdict.complaint:
                    server = self._dialer.server
                    self._dialer.complain(f"ignoring the server at {server}: {verdict.complaint}")
                else:
                    self._has_news.set()
            case messages.Ack():
                self._session.acknowledge(message.sequence)
            case Call():
                self._owner.called(message)

    async def _speak(self, link: Socket, heartbeat_s: float) -> None:
        now = asyncio.get_running_loop().time
        # Nodes that joined together should not beat together.
        beat_at = now() + heartbeat_s * random.uniform(0.5, 1)
        ping_at = beat_at
        with suppress(OSError, aiohttp.ClientError):
            while True:
                self._has_news.clear()
                while message := self._session.next_message():
                    await link.send_bytes(msgspec.msgpack.encode(message))
                if self._ping_now or now() >= ping_at:
                    self._ping_now, ping_at = False, now() + self._ping_interval_s(heartbeat_s)
                    await link.ping(_PING.pack(steady_ns()))
                if now() >= beat_at:
                    beat_at = now() + heartbeat_s
                    await link.send_bytes(msgspec.msgpack.encode(messages.Heartbeat()))
                # The loop's timers count in milliseconds, and may fire just short of their time.
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(min(beat_at, ping_at) + _TIMER_SLACK_S):
                        await self._has_news.wait()

    def _ping_interval_s(self, heartbeat_s: float) -> float:
        usual_s, wanted_ns = _BEATS_PER_PING * heartbeat_s, self._owner.ping_interval_ns()
        return (
            usual_s
            if wanted_ns is None
            else min(heartbeat_s, max(wanted_ns / SECOND, _FASTEST_PING_S))
        )


def _server_url(server: str) -> URL:
    with suppress(ValueError):
        url = URL(server if "://" in server else f"http://{server}")
        if url.scheme in ("http", "https") and url.host:
            return url.origin()
    raise StartupError(f"the server's address {server!r} is not like http://HOST:PORT")


def _cause(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientSSLError):
        return str(error)
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno) if error.errno > 0 else str(error.strerror)
    return str(error) or "it does not answer"
