"""Leaves port 53 free for the task, by having its kernel swap that port for another.

In nftables' words, for UDP and for TCP:

    table ip roost_dns { chain output { type filter hook output priority raw
        ip daddr 127.0.0.11 udp dport 53 udp dport set 61053
        ip saddr 127.0.0.11 udp sport 61053 udp sport set 53 } }

NAT would do too, but would have the kernel track every connection of the task. The rules never
vary, and go as one netlink batch, which spares each task's start a run of `nft`.
"""

import socket
import struct
from collections.abc import Mapping

from roost.resolver import wire
from roost.resolver.namespace import Namespace

DNS_PORT = 53
_HIDDEN_PORT = 61053  # Above the ports that the kernel and the scheduler give out by default.

# From linux/netlink.h, linux/netfilter/nfnetlink.h and linux/netfilter/nf_tables.h. A list of
# attributes is written as a dictionary from the numbers that the last one gives them.
_NETLINK_NETFILTER, _NFTABLES = 12, 10
_ERROR, _BATCH_BEGIN, _BATCH_END = 2, 16, 17
_NEW_TABLE, _GET_TABLE, _NEW_CHAIN, _NEW_RULE = 0xA00, 0xA01, 0xA03, 0xA06
_REQUEST, _ACK, _EXCLUSIVE, _CREATE, _APPEND = 0x1, 0x4, 0x200, 0x400, 0x800
_OUTPUT_HOOK, _RAW_PRIORITY = 3, -300
_IP_HEADER, _TRANSPORT_HEADER = 1, 2
_REGISTER, _EQUAL, _INTERNET_CHECKSUM = 1, 0, 1

# Offsets in the packet's headers.
_PROTOCOL, _SOURCE, _DESTINATION = 9, 12, 16
_SOURCE_PORT, _DESTINATION_PORT = 0, 2
_CHECKSUMS = {socket.IPPROTO_UDP: 6, socket.IPPROTO_TCP: 16}

_TABLE, _CHAIN = b"roost_dns\0", b"output\0"


def redirect(namespace: Namespace) -> int:
    """The port to listen on: 53 itself, if this kernel refuses the rules."""
    try:
        with namespace.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_NETFILTER) as netlink:
            # An earlier resolver may have left them, and a refused batch takes 10 ms.
            ready = _succeeds(netlink, _LOOK_UP) or _succeeds(netlink, _BATCH)
    except OSError:
        return DNS_PORT
    return _HIDDEN_PORT if ready else DNS_PORT


def _succeeds(netlink: socket.socket, request: bytes) -> bool:
    """Of a batch, only failures and the last rule are answered, so the first answer tells."""
    netlink.send(request)
    kind, code = struct.unpack_from("4xH10xi", netlink.recv(4096, socket.MSG_DONTWAIT))
    return bool(kind != _ERROR or code == 0)


def _batch() -> bytes:
    hook = _attributes({1: _OUTPUT_HOOK, 2: _RAW_PRIORITY})
    *rules, last = (
        {1: _TABLE, 2: _CHAIN, 4: _rule(protocol, *direction)}
        for protocol in _CHECKSUMS
        for direction in (
            (_DESTINATION, _DESTINATION_PORT, DNS_PORT, _HIDDEN_PORT),
            (_SOURCE, _SOURCE_PORT, _HIDDEN_PORT, DNS_PORT),
        )
    )
    messages = [
        _message(_BATCH_BEGIN, 0, {}),
        _message(_NEW_TABLE, _CREATE | _EXCLUSIVE, {1: _TABLE}),
        _message(_NEW_CHAIN, _CREATE, {1: _TABLE, 3: _CHAIN, 4: hook, 7: b"filter\0"}),
        *(_message(_NEW_RULE, _CREATE | _APPEND, rule) for rule in rules),
        _message(_NEW_RULE, _CREATE | _APPEND | _ACK, last),
        _message(_BATCH_END, 0, {}),
    ]
    return b"".join(messages)


def _rule(protocol: int, address_at: int, port_at: int, old_port: int, new_port: int) -> bytes:
    port = {2: _TRANSPORT_HEADER, 3: port_at, 4: 2}
    return (
        _match(_IP_HEADER, address_at, socket.inet_aton(wire.ADDRESS))
        + _match(_IP_HEADER, _PROTOCOL, bytes([protocol]))
        + _match(_TRANSPORT_HEADER, port_at, old_port.to_bytes(2))
        + _expression(b"immediate", {1: _REGISTER, 2: _attributes({1: new_port.to_bytes(2)})})
        + _expression(
            b"payload", {**port, 5: _REGISTER, 6: _INTERNET_CHECKSUM, 7: _CHECKSUMS[protocol]}
        )
    )


def _match(header: int, offset: int, value: bytes) -> bytes:
    load = _expression(b"payload", {1: _REGISTER, 2: header, 3: offset, 4: len(value)})
    return load + _expression(b"cmp", {1: _REGISTER, 2: _EQUAL, 3: _attributes({1: value})})


def _expression(name: bytes, attributes: Mapping[int, int | bytes]) -> bytes:
    return _attributes({1: _attributes({1: name + b"\0", 2: _attributes(attributes)})})


def _message(kind: int, flags: int, attributes: Mapping[int, int | bytes]) -> bytes:
    body = struct.pack(">BxH", socket.AF_INET, _NFTABLES) + _attributes(attributes)
    return struct.pack("IHH8x", 16 + len(body), kind, _REQUEST | flags) + body


def _attributes(attributes: Mapping[int, int | bytes]) -> bytes:
    packed = b""
    for kind, value in attributes.items():
        data = struct.pack(">i", value) if isinstance(value, int) else value
        packed += struct.pack("HH", 4 + len(data), kind) + data + bytes(-len(data) % 4)
    return packed


_LOOK_UP = _message(_GET_TABLE, 0, {1: _TABLE})
_BATCH = _batch()
