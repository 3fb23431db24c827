"""What to answer to a query. No socket is touched here.

`NAME` and `NAME.NETWORK` give a service's address, and with `tasks.` before them its serving
replicas. An asker sees only its own zones, and the first that has the name wins. Any other name
is for the upstream resolvers, unless it lies under `wire.DOMAIN`.
"""

import random
import socket
from collections.abc import Sequence

import dns.exception
import dns.flags
import dns.message
import dns.name
import dns.opcode
import dns.rcode
import dns.rdata
import dns.rdataclass
import dns.rdatatype

from roost.resolver import wire

TTL_S = 5
MAX_QUERY_BYTES = 1024
HEADER_BYTES = 12

_PLAIN_DATAGRAM_BYTES = 512
_MAX_DATAGRAM_BYTES = 4096
_MAX_STREAM_BYTES = 65535
_RECORD_BYTES = 16  # An A record that points to the question for its name.
_DOMAIN = dns.name.from_text(wire.DOMAIN)


def answer(
    packet: bytes, zones: wire.Zones, visible: Sequence[str], *, tcp: bool
) -> bytes | dns.message.Message | None:
    """The reply; or the parsed query, if it must be forwarded; or None, if it deserves neither."""
    if len(packet) < HEADER_BYTES or int.from_bytes(packet[2:4]) & dns.flags.QR:
        return None
    try:
        query = dns.message.from_wire(packet) if len(packet) <= MAX_QUERY_BYTES else None
    except (dns.exception.DNSException, ValueError):
        query = None
    if query is not None and query.opcode() != dns.opcode.QUERY:
        return _bare_error(packet, dns.rcode.NOTIMP)
    if query is None or len(query.question) != 1:
        return _bare_error(packet, dns.rcode.FORMERR)

    name = query.question[0].name
    addresses = _look_up(name.relativize(_DOMAIN).to_text(True).lower(), zones, visible)
    if addresses is not None:
        return _listing(query, addresses, tcp)
    return error(query, dns.rcode.NXDOMAIN) if name.is_subdomain(_DOMAIN) else query


def error(query: dns.message.Message, code: dns.rcode.Rcode) -> bytes:
    response = empty_response(query)
    response.set_rcode(code)
    return response.to_wire()


def reply_limit(query: dns.message.Message, tcp: bool) -> int:
    datagram_bytes = min(max(query.payload, _PLAIN_DATAGRAM_BYTES), _MAX_DATAGRAM_BYTES)
    return _MAX_STREAM_BYTES if tcp else datagram_bytes


def _look_up(name: str, zones: wire.Zones, visible: Sequence[str]) -> Sequence[str] | None:
    if service := _service(name, zones, visible):
        return [service.address] if service.address else []
    prefix, _, rest = name.partition(".")
    if prefix == "tasks" and (service := _service(rest, zones, visible)):
        return service.replicas
    return None


def _service(name: str, zones: wire.Zones, visible: Sequence[str]) -> wire.Service | None:
    for each in visible:
        zone, network = zones.get(each, {}), wire.network_of(each)
        if service := zone.get(name) or zone.get(name.removesuffix(f".{network.lower()}")):
            return service
    return None


def _listing(query: dns.message.Message, addresses: Sequence[str], tcp: bool) -> bytes:
    question, response = query.question[0], empty_response(query)
    response.flags |= dns.flags.AA
    wanted = question.rdtype in (dns.rdatatype.A, dns.rdatatype.ANY)
    if not (wanted and question.rdclass == dns.rdataclass.IN and addresses):
        return response.to_wire()

    limit = reply_limit(query, tcp)
    room = (limit - len(response.to_wire())) // _RECORD_BYTES
    if len(addresses) > room and not tcp:
        response.flags |= dns.flags.TC
    records = response.find_rrset(
        response.answer, question.name, dns.rdataclass.IN, dns.rdatatype.A, create=True
    )
    # Even a truncated answer is filled, since older musl never asks again over TCP.
    for address in random.sample(addresses, min(room, len(addresses))):
        packed = socket.inet_aton(address)
        records.add(dns.rdata.GenericRdata(records.rdclass, records.rdtype, packed), TTL_S)
    return response.to_wire(max_size=limit)


def empty_response(query: dns.message.Message) -> dns.message.Message:
    return dns.message.make_response(
        query, recursion_available=True, our_payload=_MAX_DATAGRAM_BYTES, pad=0
    )


def _bare_error(packet: bytes, code: dns.rcode.Rcode) -> bytes:
    opcode = dns.opcode.from_flags(int.from_bytes(packet[2:4]))
    flags = dns.flags.QR | dns.opcode.to_flags(opcode) | code
    return (packet[:2] + flags.to_bytes(2)).ljust(HEADER_BYTES, b"\0")
