"""Finds out what networking this node can do, in a namespace that is thrown away at once."""

import errno
import os
import socket
import struct
from typing import NamedTuple

from roost.host.programs import program
from roost.node.network import firewall, netns

_NEW_LINK, _CREATE_REQUEST, _ADDRESS, _LINK_INFO, _KIND = 16, 0x405, 1, 18, 1
_SAMPLE_TABLE = """table ip sample {
  chain a { type nat hook prerouting priority -100;
    fib daddr type local dnat to numgen random mod 1 map { 0 : 192.0.2.1 }; }
  chain b { type nat hook postrouting priority 100; masquerade; }
  chain c { type filter hook forward priority 0; ct state new reject; }
  chain d { type filter hook input priority 0; dup to 192.0.2.1 device lo; }
}
"""


class Abilities(NamedTuple):
    bridge: bool = False
    overlay: bool = False
    note: str = ""  # What it lacks.


def probe_abilities() -> Abilities:
    if os.geteuid():
        return Abilities(note="it does not run as root")
    if program("nft") is None:
        return Abilities(note="it has no nft program; install nftables")
    try:
        with netns.inside_new():
            lacking = [kind for kind in ("bridge", "veth", "vxlan") if not _has_links(kind)]
            firewall.load(_SAMPLE_TABLE)
    except OSError as error:
        return Abilities(note=f"its kernel refuses what is needed ({error.strerror or error})")
    note = f"its kernel has no {' or '.join(lacking)} links" if lacking else ""
    return Abilities(lacking in ([], ["vxlan"]), not lacking, note)


def _has_links(kind: str) -> bool:
    """Asks for one with a MAC of one byte, which only a kernel with that kind calls invalid."""
    info = attribute(_LINK_INFO, attribute(_KIND, kind.encode()))
    body = bytes(16) + attribute(_ADDRESS, b"\0") + info
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as netlink:
        netlink.send(struct.pack("IHH8x", 16 + len(body), _NEW_LINK, _CREATE_REQUEST) + body)
        (code,) = struct.unpack_from("i", netlink.recv(4096), 16)
    return bool(-code != errno.EOPNOTSUPP)


def attribute(kind: int, data: bytes) -> bytes:
    return struct.pack("HH", 4 + len(data), kind) + data + bytes(-len(data) % 4)
