"""What the sockets in an allocation's namespace, or the machine's own, are doing.

An inbound connection is busy while it is being opened, has data in a queue, has been spoken to and
has not answered, or was used a moment ago. So one that is merely kept alive soon stops counting.
"""

import socket
import struct
import time
from collections.abc import Collection, Iterator
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path
from typing import NamedTuple

from roost.model.ports import HostPort
from roost.node.network import netns
from roost.node.network.ports import TUNNEL, PortFront, conflicts

IDLE_MS = 2000

# From linux/sock_diag.h, linux/inet_diag.h and linux/tcp.h.
_SOCK_DIAG, _BY_FAMILY, _DUMP_REQUEST, _TCP_INFO = 4, 20, 0x301, 2
_ESTABLISHED, _SYN_RECEIVED, _UNCONNECTED, _CLOSE_WAIT, _LISTEN = 1, 3, 7, 8, 10
_ALL_BUT_TIME_WAIT = 0xFFF & ~(1 << 6)
_HEADER = struct.Struct("IHH8x")
_SOCKET = struct.Struct("=BB2x2s2x16s16s16xII8x")
_LAST_DATA = struct.Struct("44xI4xI96xII")  # The times since, and then the segments in and out.

_Address = IPv4Address | IPv6Address


GRACE_S = 5  # A program that restarts, such as sshd, keeps its port meanwhile.


class _Socket(NamedTuple):
    state: int
    address: _Address
    port: int
    exposed: bool  # To others than the allocation's own tasks, and its checks.
    queued: int = 0
    sent_ms_ago: int = 0
    received_ms_ago: int = 0
    only_heard: bool = False

    @property
    def busy(self) -> bool:
        if self.state == _SYN_RECEIVED or (self.queued and self.state != _LISTEN):
            return True
        # The times tie when a request comes within the clock tick that opened its connection.
        unanswered = self.only_heard or self.received_ms_ago < self.sent_ms_ago
        recent = min(self.received_ms_ago, self.sent_ms_ago) < IDLE_MS
        return self.state in (_ESTABLISHED, _CLOSE_WAIT) and (unanswered or recent)


def listening_ports(namespace: Path) -> set[int]:
    """TCP and UDP alike, but for those on a loopback address. Raises OSError."""
    with netns.inside(namespace):
        return {port for _, address, port in _listeners() if not address.is_loopback}


def host_ports() -> set[HostPort]:
    """Those of this thread's namespace that IPv4 clients may reach. Raises OSError."""
    return {
        HostPort(port, protocol, "" if address.is_unspecified else str(address))
        for protocol, address, port in _listeners()
        if address.version == 4 or address.is_unspecified
    }


def _listeners() -> Iterator[tuple[str, _Address, int]]:
    try:
        yield from [("tcp", each.address, each.port) for each in _tcp_sockets(1 << _LISTEN)]
    except OSError:  # Without `tcp_diag`. This way walks all connections, and takes milliseconds.
        yield from _listed("tcp", _LISTEN)
    yield from _listed("udp", _UNCONNECTED)


def _listed(protocol: str, wanted_state: int) -> Iterator[tuple[str, _Address, int]]:
    for table in (protocol, f"{protocol}6"):
        path = Path("/proc/thread-self/net", table)
        for line in path.read_text().splitlines()[1:] if path.exists() else ():
            _, local, _, state, *_ = line.split()
            if int(state, 16) == wanted_state:
                words, port = local.split(":")
                numbers = (int(words[at : at + 8], 16) for at in range(0, len(words), 8))
                packed = b"".join(struct.pack("I", each) for each in numbers)
                yield protocol, _address(packed), int(port, 16)


def is_busy(namespace: Path) -> bool:
    """Raises OSError."""
    with netns.inside(namespace):
        found = _tcp_sockets(_ALL_BUT_TIME_WAIT)
    served = {each.port for each in found if each.state == _LISTEN}
    return any(each.exposed and each.port in served and each.busy for each in found)


def _tcp_sockets(states: int) -> list[_Socket]:
    families = (socket.AF_INET, socket.AF_INET6)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _SOCK_DIAG) as netlink:
        return [each for family in families for each in _dump(netlink, family, states)]


def _dump(netlink: socket.socket, family: int, states: int) -> Iterator[_Socket]:
    wanted = 1 << (_TCP_INFO - 1)
    request = struct.pack("BBBxI48x", family, socket.IPPROTO_TCP, wanted, states)
    netlink.send(_HEADER.pack(_HEADER.size + len(request), _BY_FAMILY, _DUMP_REQUEST) + request)
    while True:
        data = netlink.recv(2**16)
        while data:
            length, kind, _ = _HEADER.unpack_from(data)
            body, data = data[_HEADER.size : length], data[length + -length % 4 :]
            if kind == _BY_FAMILY:
                yield _parse(body)
            elif code := -struct.unpack_from("i", body)[0]:
                raise OSError(code, "the kernel does not list TCP sockets")
            else:
                return


def _parse(body: bytes) -> _Socket:
    family, state, port, local, remote, unread, unsent = _SOCKET.unpack_from(body)
    address = _address(local[: 4 if family == socket.AF_INET else 16])
    exposed = local != remote and not address.is_loopback
    found = _Socket(state, address, int.from_bytes(port), exposed, unread + unsent)
    rest = body[_SOCKET.size :]
    while rest:
        length, kind = struct.unpack_from("HH", rest)
        if kind == _TCP_INFO:
            sent, received, heard, said = _LAST_DATA.unpack_from(rest, 4)
            only_heard = heard > 0 and not said
            return found._replace(sent_ms_ago=sent, received_ms_ago=received, only_heard=only_heard)
        rest = rest[length + -length % 4 :]
    return found


def _address(packed: bytes) -> _Address:
    address = ip_address(packed)
    return (isinstance(address, IPv6Address) and address.ipv4_mapped) or address


class HostPorts:
    def __init__(self) -> None:
        self._seen_s: dict[HostPort, float] = {}

    def kept(self, fronts: Collection[PortFront]) -> tuple[HostPort, ...]:
        """Those that the fronts must leave alone. Raises OSError.

        One stays listed after its front has gone, so that the server sends no other there.
        """
        now_s, served = time.monotonic(), host_ports() if fronts or self._seen_s else set()
        self._seen_s = {port: at_s for port, at_s in self._seen_s.items() if now_s - at_s < GRACE_S}
        seen = conflicts(fronts, {TUNNEL, *served}) | served.intersection(self._seen_s)
        self._seen_s |= dict.fromkeys(seen, now_s)
        # A program that listens on all addresses, and on one of them too, is named once.
        wide = {each.span for each in self._seen_s if not each.address}
        return tuple(sorted(p for p in self._seen_s if not (p.address and p.span in wide)))
