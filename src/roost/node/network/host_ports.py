"""Keeps track of the published ports that the machine's own programs listen on."""

import time
from collections.abc import Collection

from roost.model.ports import HostPort
from roost.node.network import sockets
from roost.node.network.ports import TUNNEL, PortFront, conflicts

GRACE_S = 5  # A program that restarts, such as sshd, keeps its port meanwhile.


class HostPorts:
    def __init__(self) -> None:
        self._seen_s: dict[HostPort, float] = {}

    def kept(self, fronts: Collection[PortFront]) -> tuple[HostPort, ...]:
        """Those that the fronts must leave alone. Raises OSError.

        One stays listed after its front has gone, so that the server sends no other there.
        """
        now_s, served = time.monotonic(), sockets.host_ports() if fronts or self._seen_s else set()
        self._seen_s = {port: at_s for port, at_s in self._seen_s.items() if now_s - at_s < GRACE_S}
        seen = conflicts(fronts, {TUNNEL, *served}) | served.intersection(self._seen_s)
        self._seen_s |= dict.fromkeys(seen, now_s)
        # A program that listens on all addresses, and on one of them too, is named once.
        wide = {each.span for each in self._seen_s if not each.address}
        return tuple(sorted(p for p in self._seen_s if not (p.address and p.span in wide)))
