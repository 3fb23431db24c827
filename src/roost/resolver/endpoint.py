"""One allocation's DNS sockets.

Every limit is per endpoint, so a task that floods its own loses its own queries and nobody else's:
it gets a share of the process's time, and so many connections and forwarded queries at once.
"""

import asyncio
import os
import socket
import time
from collections.abc import Callable, Coroutine
from contextlib import ExitStack, closing, suppress
from typing import Any, TypeVar

import dns.message
import dns.rcode

from roost import syscalls
from roost.resolver import answers, consul, stream, upstream, wire
from roost.resolver.consul import View

MAX_CONNECTIONS = 32
MAX_FORWARDS = 128
_TIME_SHARE = 0.25
_BURST_S = 0.5
_IDLE_S = 10
_ERROR_PAUSE_S = 0.1
_IP_FREEBIND = 15

T = TypeVar("T")
_Tasks = set[asyncio.Task[None]]


class Namespace:
    def __init__(self, path: str) -> None:
        self._fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)

    def is_at(self, path: str) -> bool:
        try:
            return os.path.samestat(os.fstat(self._fd), os.stat(path))  # noqa: PTH116
        except OSError:
            return False

    def socket(self, family: int, kind: int) -> socket.socket:
        """A socket stays in the namespace that it was made in, and keeps that alive."""
        home = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        try:
            _enter(self._fd)
            try:
                return socket.socket(family, kind)
            finally:
                _enter(home)
        finally:
            os.close(home)

    def close(self) -> None:
        os.close(self._fd)


def _enter(fd: int) -> None:
    with syscalls.in_order_to("enter the network namespace"):
        syscalls.setns(fd, syscalls.CLONE_NEWNET)


class Endpoint:
    def __init__(self, listener: wire.Listener, zones: wire.Zones, catalogue: View) -> None:
        """Raises OSError if it cannot listen. `listener` and `zones` may be replaced later."""
        self.listener, self.zones = listener, zones
        self._catalogue = catalogue
        self._namespace: Namespace | None = None
        with ExitStack() as held:
            if not listener.host:
                self._namespace = held.enter_context(closing(Namespace(listener.namespace)))
            make = self._namespace.socket if self._namespace else socket.socket
            family = socket.AF_INET6 if ":" in listener.host else socket.AF_INET
            self._udp = held.enter_context(make(family, socket.SOCK_DGRAM))
            self._tcp = held.enter_context(make(family, socket.SOCK_STREAM))
            self._listen(listener.host or wire.ADDRESS, listener.port)
            self._held = held.pop_all()
        self._rested_at = 0.0
        self._loops: _Tasks = set()
        self._forwards: _Tasks = set()
        self._connections: _Tasks = set()
        _spawn(self._loops, self._read_datagrams())
        _spawn(self._loops, self._accept())

    def is_at(self, listener: wire.Listener) -> bool:
        if self._namespace:
            return self._namespace.is_at(listener.namespace)
        return (self.listener.host, self.listener.port) == (listener.host, listener.port)

    async def close(self) -> None:
        """Returns once nothing of ours keeps the namespace alive."""
        tasks = self._loops | self._forwards | self._connections
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self._held.close()

    def _listen(self, host: str, port: int) -> None:
        self._tcp.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        for each in (self._udp, self._tcp):
            each.setblocking(False)
            each.setsockopt(socket.SOL_IP, _IP_FREEBIND, 1)  # Loopback may not be up yet.
            each.bind((host, port))
        self._tcp.listen()

    async def _read_datagrams(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            packet, asker = await loop.sock_recvfrom(self._udp, answers.MAX_QUERY_BYTES + 1)
            reply = await self._answer(packet, tcp=False)
            if isinstance(reply, bytes):
                self._send(reply, asker)
            elif reply is not None and len(self._forwards) < MAX_FORWARDS:
                _spawn(self._forwards, self._forward_datagram(packet, reply, asker))
            elif reply is not None:
                self._send(answers.error(reply, dns.rcode.SERVFAIL), asker)

    async def _forward_datagram(
        self, packet: bytes, query: dns.message.Message, asker: tuple[str, int]
    ) -> None:
        self._send(await self._forward(packet, query, tcp=False), asker)

    def _send(self, reply: bytes, asker: tuple[str, int]) -> None:
        with suppress(OSError):
            self._udp.sendto(reply, asker)

    async def _accept(self) -> None:
        while True:
            if len(self._connections) >= MAX_CONNECTIONS:
                await asyncio.wait(self._connections, return_when=asyncio.FIRST_COMPLETED)
            try:
                peer, _ = await asyncio.get_running_loop().sock_accept(self._tcp)
            except OSError:
                await asyncio.sleep(_ERROR_PAUSE_S)
            else:
                self._take(peer)

    def _take(self, peer: socket.socket) -> None:
        # Not closed by the task itself, which may be cancelled before it starts.
        _spawn(self._connections, self._converse(peer)).add_done_callback(lambda _: peer.close())

    async def _converse(self, peer: socket.socket) -> None:
        with suppress(OSError):
            while True:
                async with asyncio.timeout(_IDLE_S):
                    packet = await stream.receive(peer)
                    reply = await self._answer(packet, tcp=True)
                    if reply is None:
                        return
                    if not isinstance(reply, bytes):
                        reply = await self._forward(packet, reply, tcp=True)
                    await stream.send(peer, reply)

    async def _answer(self, packet: bytes, *, tcp: bool) -> bytes | dns.message.Message | None:
        return await self._rationed(
            lambda: answers.answer(packet, self.zones, self.listener.zones, tcp=tcp)
        )

    async def _rationed(self, work: Callable[[], T]) -> T:
        await asyncio.sleep(0)
        while (wait_s := self._rested_at - time.monotonic()) > 0:
            await asyncio.sleep(wait_s)
        started = time.thread_time()
        reply = work()
        rest_s = (time.thread_time() - started) / _TIME_SHARE
        self._rested_at = max(self._rested_at, time.monotonic() - _BURST_S) + rest_s
        return reply

    async def _forward(self, packet: bytes, query: dns.message.Message, *, tcp: bool) -> bytes:
        if query.question[0].name.is_subdomain(consul.DOMAIN):
            instances = await self._catalogue.instances()
            return await self._rationed(lambda: consul.answer(query, instances, tcp=tcp))
        if not self._namespace:
            return answers.error(query, dns.rcode.REFUSED)
        # A job's own servers are asked from its namespace: they may be on its overlay network, and
        # naming one must not open a way to the host's loopback.
        if servers := [server for server in self.listener.servers if server != wire.ADDRESS]:
            reply = await upstream.forward(packet, servers, self._namespace.socket, tcp=tcp)
        elif self.listener.internal:
            reply = None
        else:
            reply = await upstream.forward(packet, upstream.host_servers(), socket.socket, tcp=tcp)
        return reply or answers.error(query, dns.rcode.SERVFAIL)


def _spawn(tasks: _Tasks, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    task = asyncio.create_task(work)
    tasks.add(task)
    task.add_done_callback(tasks.discard)
    return task
