"""What a node says and hears on one link, from its Hello until the link is lost.

A server answers no heartbeat, so the node pings it too. A ping carries the time at which it was
sent, and its answer proves that the server still held the link then, however late it is read.
"""

import asyncio
import random
import struct
from contextlib import suppress
from typing import Protocol

import aiohttp
import msgspec
from msgspec.structs import replace

from roost.host.lifetime import run_until
from roost.keeper.wire import steady_ns
from roost.model import messages
from roost.model.messages import Assignments, Call, Welcome
from roost.model.node import Fingerprint
from roost.model.record import SECOND
from roost.node.link.contact import HANDSHAKE_S, Contact, Socket
from roost.node.link.errors import Cloned, LinkError, Rejected
from roost.protocol.node_session import NodeSession, PingPolicy, ping_policy

_FASTEST_PING_S = 0.05
_GREETING_PING_S = 1
_TIMER_SLACK_S = 0.002
_PING = struct.Struct("!q")
_CONTROL_FRAMES = (aiohttp.WSMsgType.PING, aiohttp.WSMsgType.PONG)
_DECODER: msgspec.msgpack.Decoder[messages.FromServer] = msgspec.msgpack.Decoder(
    messages.FromServer
)


class ConnectionOwner(Protocol):
    def fingerprint(self, local_address: str) -> Fingerprint: ...

    def welcomed(self) -> None: ...

    def assigned(self, message: Assignments) -> None: ...

    def ping_interval_ns(self) -> int | None: ...

    def heard(self, asked_ns: int) -> None: ...

    def called(self, call: Call) -> None: ...


class Conversation:
    def __init__(
        self,
        server: str,
        socket: Socket,
        contact: Contact,
        session: NodeSession,
        owner: ConnectionOwner,
    ) -> None:
        self._server, self._socket, self._contact = server, socket, contact
        self._session, self._owner = session, owner
        self._has_news = asyncio.Event()
        self._ping_now = False
        self._heartbeat_s = 0.0
        self._local_address = ""
        self._told: Fingerprint | None = None

    def wake(self) -> None:
        """Call when the session has something to send."""
        self._has_news.set()

    async def greet(self, agent_id: str, moved: bool) -> Welcome:
        """Raises LinkError."""
        answer = None
        with suppress(OSError, aiohttp.ClientError):
            if local := self._socket.get_extra_info("sockname"):
                self._local_address = local[0]
                hello = self._session.hello(self._fingerprint())
                await self._send(replace(hello, agent_id=agent_id, moved=moved))
                answer = await self._first_answer()
        if not isinstance(answer, Welcome):
            raise LinkError(f"the server at {self._server} did not welcome this node")
        if objection := self._session.objection(answer):
            raise Rejected(f"leaving the server at {self._server}: {objection}")
        self._heartbeat_s = answer.heartbeat_interval_ns / SECOND
        return answer

    async def carry_on(self) -> None:
        """Returns when the link closes. Raises LinkError."""
        await run_until(self._listen(), self._speak())

    def _fingerprint(self) -> Fingerprint:
        self._told = self._contact.with_trust(self._owner.fingerprint(self._local_address))
        return self._told

    @property
    def _ping_policy(self) -> PingPolicy:
        return ping_policy(self._heartbeat_s, has_others=len(self._contact.servers) > 1)

    async def _first_answer(self) -> messages.FromServer | None:
        """A server that is busy with many Hellos still answers pings, unlike a frozen one."""

        async def ping() -> None:
            with suppress(OSError, aiohttp.ClientError):
                while True:
                    await asyncio.sleep(_GREETING_PING_S)
                    await self._socket.ping()

        pinger = asyncio.create_task(ping())
        try:
            async with asyncio.timeout(HANDSHAKE_S):
                return await self._receive()
        finally:
            pinger.cancel()

    async def _listen(self) -> None:
        while message := await self._receive():
            self._take(message)

    async def _receive(self) -> messages.FromServer | None:
        server = f"the server at {self._server}"
        try:
            frame = await self._next_frame()
        except TimeoutError:
            raise LinkError(f"{server} has stopped answering") from None
        if frame.type is not aiohttp.WSMsgType.BINARY:
            return None
        try:
            message = _DECODER.decode(frame.data)
        except msgspec.DecodeError as error:
            raise Rejected(f"{server} sent what this node cannot read: {error}") from None
        if isinstance(message, messages.Refusal):
            kind = Cloned if message.is_clone else Rejected
            raise kind(f"{server} refused this node: {message.reason}")
        return message

    async def _next_frame(self) -> aiohttp.WSMessage:
        while (
            frame := await self._socket.receive(self._ping_policy.patience_s)
        ).type in _CONTROL_FRAMES:
            if frame.type is aiohttp.WSMsgType.PING:
                with suppress(OSError, aiohttp.ClientError):
                    await self._socket.pong(frame.data)
            elif len(frame.data) == _PING.size and self._session.in_step:
                self._owner.heard(*_PING.unpack(frame.data))
        return frame

    def _take(self, message: messages.FromServer) -> None:
        match message:
            case Assignments():
                verdict = self._session.judge(message)
                if verdict.apply:
                    self._owner.assigned(message)
                    if self._owner.ping_interval_ns() is not None:
                        self._ping_soon()
                elif verdict.complaint:
                    ignoring = f"ignoring the server at {self._server}"
                    self._contact.warn_once(f"{ignoring}: {verdict.complaint}")
                else:
                    self.wake()
            case messages.Ack():
                self._session.acknowledge(message.sequence)
            case messages.Servers():
                self._contact.learn(message.addresses)
                if message.retired:
                    self._follow_rotation(message)
                self._ping_soon()  # The next one may be later than the new policy allows.
            case Call():
                self._owner.called(message)

    def _follow_rotation(self, message: messages.Servers) -> None:
        if self._server.startswith("https:"):  # Anyone could have said it over plain HTTP.
            self._contact.follow_rotation(message.authority, message.retired)
        if self._told and self._told != self._contact.with_trust(self._told):
            self._session.describe(self._fingerprint())

    def _ping_soon(self) -> None:
        self._ping_now = True
        self.wake()

    async def _speak(self) -> None:
        now = asyncio.get_running_loop().time
        # Nodes that joined together should not beat together.
        beat_at = now() + self._heartbeat_s * random.uniform(0.5, 1)
        ping_at = beat_at
        with suppress(OSError, aiohttp.ClientError):
            while True:
                self._has_news.clear()
                while message := self._session.next_message():
                    await self._send(message)
                if self._ping_now or now() >= ping_at:
                    self._ping_now, ping_at = False, now() + self._ping_interval_s()
                    await self._socket.ping(_PING.pack(steady_ns()))
                if now() >= beat_at:
                    beat_at = now() + self._heartbeat_s
                    await self._send(messages.Heartbeat())
                # The loop's timers count in milliseconds, and may fire just short of their time.
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(min(beat_at, ping_at) + _TIMER_SLACK_S):
                        await self._has_news.wait()

    async def _send(self, message: messages.FromNode) -> None:
        await self._socket.send_bytes(msgspec.msgpack.encode(message))

    def _ping_interval_s(self) -> float:
        if (wanted_ns := self._owner.ping_interval_ns()) is None:
            return self._ping_policy.ping_interval_s
        return min(self._heartbeat_s, max(wanted_ns / SECOND, _FASTEST_PING_S))
