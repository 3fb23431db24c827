"""Ends the kernel's memory of UDP flows that lead to the wrong place.

A flow keeps the backend that its first packet was given. A TCP connection should; but a UDP client
that keeps sending would never leave a replica that has gone, nor find a port that is new.
"""

import errno
import socket
from collections import defaultdict
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv4Network
from typing import NamedTuple

import psutil
from pyroute2 import Conntrack, NetlinkError
from pyroute2.netlink.nfnetlink.nfctsocket import NFCTAttrTuple

from roost.node.network.plan import Plan

_MOST_DUMPS = 8  # Each walks the kernel's whole table. For more, one that has all flows is quicker.


class _Target(NamedTuple):
    """A service's address, ports of one of the node's addresses, or ports of all of them."""

    address: str
    ports: range = range(1)  # Port 0 stands for any.


def forget_stale(before: Plan | None, plan: Plan) -> None:
    """`before` is None where it is not known. Raises OSError."""
    old, new = _targets(before) if before else {}, _targets(plan)
    changed = [each for each in new if each not in old and (each.ports[0] or before is None)]
    changed += (each for each, backends in old.items() if backends - new.get(each, set()))
    for each in {*plan.conflicts} ^ {*(before.conflicts if before else ())}:
        changed += [_Target(each.address, each.span.numbers)] if each.protocol == "udp" else []
    if not changed:
        return
    try:
        with Conntrack() as conntrack:
            flows = [
                (flow.tuple_orig, flow.tuple_reply.saddr)
                for pattern in _patterns(changed)
                for flow in conntrack.dump_entries(tuple_orig=pattern)
            ]
            for stale in _stale(flows, changed, plan) if flows else ():
                _delete(conntrack, stale)
    except NetlinkError as error:
        raise OSError(error.code, f"cannot end stale UDP flows: {error.args[-1]}") from None


def _targets(plan: Plan) -> dict[_Target, set[str]]:
    """The addresses that each leads to."""
    targets = defaultdict[_Target, set[str]](set)
    for service, replicas in plan.services.items():
        targets[_Target(service.address)].update(replicas)
    for (address, span), backends in plan.ports.items():
        if span.protocol == "udp":
            targets[_Target(address, span.numbers)].update(each.address for each in backends)
    return dict(targets)


def _patterns(changed: list[_Target]) -> list[NFCTAttrTuple]:
    wanted = {(each.address, each.ports[0] if len(each.ports) == 1 else 0) for each in changed}
    if len(wanted) > _MOST_DUMPS or ("", 0) in wanted:
        wanted = {("", 0)}
    return [
        NFCTAttrTuple(proto=socket.IPPROTO_UDP, daddr=address or None, dport=port or None)
        for address, port in wanted
    ]


def _stale(
    flows: list[tuple[NFCTAttrTuple, str]], changed: list[_Target], plan: Plan
) -> Iterator[NFCTAttrTuple]:
    """`flows` are each one's original direction, and the address that it reached."""
    suspects = {(each.address, port) for each in changed for port in each.ports}
    backends = {(t.address, port): to for t, to in _targets(plan).items() for port in t.ports}
    kept = {(each.address, each.number) for each in plan.conflicts if each.protocol == "udp"}
    own = {each.address for addresses in psutil.net_if_addrs().values() for each in addresses}
    subnets = [IPv4Network(each) for each in plan.subnets]
    for original, reached in flows:
        asked, port = original.daddr, original.dport
        keys = {(asked, 0), (asked, port)}
        if asked in own or asked.startswith("127."):
            keys.add(("", port))
        if keys.isdisjoint(suspects):
            continue
        is_right = keys.isdisjoint(kept) and any(reached in backends.get(k, ()) for k in keys)
        if not is_right and (reached == asked or any(IPv4Address(reached) in s for s in subnets)):
            yield original


def _delete(conntrack: Conntrack, original: NFCTAttrTuple) -> None:
    try:
        conntrack.entry("del", tuple_orig=original)
    except NetlinkError as error:
        if error.code != errno.ENOENT:
            raise
