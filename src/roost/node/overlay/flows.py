"""Ends the kernel's memory of UDP flows that lead to the wrong place.

A flow keeps the backend that its first packet was given. A TCP connection should; but a UDP client
that keeps sending would never leave a replica that has gone, nor find a port that is new.
"""

import errno
import socket
from collections.abc import Mapping
from ipaddress import IPv4Address, IPv4Network

import psutil
from pyroute2 import Conntrack, NetlinkError
from pyroute2.netlink.nfnetlink.nfctsocket import NFCTAttrTuple

from roost.node.overlay.plan import Backend, Front, Plan

Fronts = Mapping[Front, list[Backend]]


def forget_stale(before: Fronts | None, plan: Plan) -> None:
    """`before` is None where it is not known. Raises OSError."""
    if before is None:
        changed = list(plan.fronts)
    else:
        changed = [front for front in plan.fronts if front.port and front not in before]
        changed += (f for f, old in before.items() if set(old) - set(plan.fronts.get(f, ())))
    if not changed:
        return
    try:
        with Conntrack() as conntrack:
            for front in changed:
                _forget(conntrack, front, plan)
    except NetlinkError as error:
        raise OSError(error.code, f"cannot end stale UDP flows: {error.args[-1]}") from None


def _forget(conntrack: Conntrack, front: Front, plan: Plan) -> None:
    backends = {each.address for each in plan.fronts.get(front, ())}
    subnets = [IPv4Network(each) for each in plan.subnets]
    pattern = NFCTAttrTuple(
        proto=socket.IPPROTO_UDP, daddr=front.address or None, dport=front.port or None
    )
    flows = list(conntrack.dump_entries(tuple_orig=pattern))
    own = _own_addresses() if flows else set()
    for flow in flows:
        asked, reached = flow.tuple_orig.daddr, flow.tuple_reply.saddr
        is_for_front = bool(front.address) or asked in own or IPv4Address(asked).is_loopback
        is_ours = reached == asked or any(IPv4Address(reached) in each for each in subnets)
        if is_for_front and is_ours and reached not in backends:
            try:
                conntrack.entry("del", tuple_orig=flow.tuple_orig)
            except NetlinkError as error:
                if error.code != errno.ENOENT:
                    raise


def _own_addresses() -> set[str]:
    return {each.address for addresses in psutil.net_if_addrs().values() for each in addresses}
