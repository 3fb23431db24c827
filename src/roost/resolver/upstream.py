"""Asks other resolvers. Packets pass through unchanged, by the protocol that they came by.

Servers are asked in order. The next is asked as soon as one fails, or has been silent for a moment,
and the first good reply wins. Each question has a socket of its own, so its port cannot be guessed.
"""

import asyncio
import socket
from collections.abc import Callable, Sequence
from pathlib import Path

import dns.rcode

from roost.resolver import stream, wire
from roost.resolver.answers import HEADER_BYTES
from roost.resolver.wire import DNS_PORT

_MAX_SERVERS = 3  # As in glibc and musl.
_HEAD_START_S = 0.5
_GIVE_UP_S = 4  # Before glibc's and musl's five seconds are over.
_MAX_DATAGRAM_BYTES = 65535
_FAILURES = (dns.rcode.SERVFAIL, dns.rcode.NOTIMP, dns.rcode.REFUSED)

MakeSocket = Callable[[int, int], socket.socket]


def host_servers() -> list[str]:
    """Read for each query, which costs less than the query and never misses a change."""
    try:
        conf = Path(wire.HOST_CONF).read_text(errors="replace")
    except OSError:
        return []
    return [words[0] for words in wire.conf_values(conf, "nameserver")]


async def forward(
    packet: bytes, servers: Sequence[str], make_socket: MakeSocket, *, tcp: bool
) -> bytes | None:
    """None if no server gave a good reply in time."""
    unasked = list(servers[:_MAX_SERVERS])
    asking: set[asyncio.Task[bytes | None]] = set()
    try:
        async with asyncio.timeout(_GIVE_UP_S):
            while unasked or asking:
                if unasked:
                    asking.add(asyncio.create_task(_ask(unasked.pop(0), packet, make_socket, tcp)))
                done, asking = await asyncio.wait(
                    asking, timeout=_HEAD_START_S, return_when=asyncio.FIRST_COMPLETED
                )
                for task in done:
                    if reply := task.result():
                        return reply
    except TimeoutError:
        pass
    finally:
        for task in asking:
            task.cancel()
        await asyncio.gather(*asking, return_exceptions=True)
    return None


async def _ask(server: str, packet: bytes, make_socket: MakeSocket, tcp: bool) -> bytes | None:
    loop = asyncio.get_running_loop()
    kind = socket.SOCK_STREAM if tcp else socket.SOCK_DGRAM
    try:
        family, *_, address = socket.getaddrinfo(server, DNS_PORT, flags=socket.AI_NUMERICHOST)[0]
        with make_socket(family, kind) as peer:
            peer.setblocking(False)
            await loop.sock_connect(peer, address)
            if tcp:
                await stream.send(peer, packet)
                reply = await stream.receive(peer)
            else:
                await loop.sock_sendall(peer, packet)
                reply = await loop.sock_recv(peer, _MAX_DATAGRAM_BYTES)
    except (OSError, ValueError):
        return None
    if len(reply) < HEADER_BYTES or reply[:2] != packet[:2]:
        return None
    return None if dns.rcode.from_flags(int.from_bytes(reply[2:4]), 0) in _FAILURES else reply
