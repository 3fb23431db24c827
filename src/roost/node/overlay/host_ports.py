"""Keeps track of the published ports that the machine's own programs listen on."""

import time
from collections.abc import Collection

from roost.model.ports import HostPort
from roost.node.overlay import sockets
from roost.node.overlay.ports import TUNNEL, PortFront, conflicts

GRACE_S = 5  # A program that restarts, such as sshd, keeps its port meanwhile.


class HostPorts:
    def __init__(self) -> None:
        self._seen_s: dict[HostPort, float] = {}

    def kept(self, fronts: Collection[PortFront]) -> tuple[HostPort, ...]:
        """Those that the fronts must leave alone. Raises OSError."""
        now_s = time.monotonic()
        seen_s = self._seen_s | dict.fromkeys(served(fronts), now_s)
        recent = (port for port, at_s in seen_s.items() if now_s - at_s < GRACE_S)
        self._seen_s = {port: seen_s[port] for port in conflicts(fronts, recent)}
        # A program that listens on IPv4 and IPv6, or on all addresses and one, is named once.
        wide = {each.span for each in self._seen_s if not each.address}
        return tuple(sorted(p for p in self._seen_s if not (p.address and p.span in wide)))


def served(fronts: Collection[PortFront]) -> list[HostPort]:
    """Those of the fronts' ports that the machine listens on at this moment. Raises OSError."""
    return sorted(conflicts(fronts, {TUNNEL, *sockets.host_ports()})) if fronts else []
