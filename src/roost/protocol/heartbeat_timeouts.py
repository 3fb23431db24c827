"""Which nodes have been silent for too long.

Silence counts only while the server listens. Its clock here advances by at most two ticks at a
time, so a stall of the server's own marks no node down; nor does a restart, since a new leader
starts every node's count afresh.
"""

from collections import OrderedDict
from collections.abc import Iterable

from roost.model.record import SECOND

# How much longer a node has to find a new leader.
TAKEOVER_GRACE_NS = 10 * SECOND
# When over half of this many nodes fall silent, the fault is more likely here than there. They are
# then given up slowly, so that a short partition does not move all their work.
LARGE_CLUSTER = 20
MASS_SILENCE_NODES_PER_SECOND = 1


class HeartbeatTimeouts:
    def __init__(self, timeout_ns: int, known_nodes: Iterable[str], now_ns: int) -> None:
        self.heartbeat_interval_ns = timeout_ns // 4
        self.tick_ns = min(timeout_ns // 16, SECOND)
        self._timeout_ns = timeout_ns
        self._last_tick_ns = now_ns
        self._listened_ns = 0
        self._next_mass_verdict_ns = 0
        self._awaited = dict.fromkeys(known_nodes)  # Not heard from since this leader began.
        self._heard: OrderedDict[str, int] = OrderedDict()  # Longest silent first.

    def hear(self, node_id: str) -> None:
        self._awaited.pop(node_id, None)
        self._heard[node_id] = self._listened_ns
        self._heard.move_to_end(node_id)

    def tick(self, now_ns: int) -> list[str]:
        """Call every `tick_ns`, by a steady clock. Returns the nodes to give up on, once each."""
        self._listened_ns += min(now_ns - self._last_tick_ns, 2 * self.tick_ns)
        self._last_tick_ns = now_ns
        # Guards against: a new leader gives nodes no time to find it
        silent = self._silent_for(self._timeout_ns, TAKEOVER_GRACE_NS)
        if silent and self._most_are_silent():
            if self._listened_ns < self._next_mass_verdict_ns:
                return []
            self._next_mass_verdict_ns = self._listened_ns + SECOND
            silent = silent[:MASS_SILENCE_NODES_PER_SECOND]
        for node_id in silent:
            self._awaited.pop(node_id, None)
            self._heard.pop(node_id, None)
        return silent

    def _most_are_silent(self) -> bool:
        # Nodes that were cut off together time out over one heartbeat interval, so count ahead.
        total = len(self._awaited) + len(self._heard)
        return total >= LARGE_CLUSTER and 2 * len(self._silent_for(self._timeout_ns // 2)) > total

    def _silent_for(self, duration_ns: int, grace_ns: int = 0) -> list[str]:
        since_ns = self._listened_ns - duration_ns
        silent = list(self._awaited) if since_ns >= grace_ns else []
        for node_id, heard_ns in self._heard.items():
            if heard_ns > since_ns:
                break
            silent.append(node_id)
        return silent
