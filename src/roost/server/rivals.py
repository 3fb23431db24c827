"""Agents that claim a node while another agent may still be that node.

Such a rival is a clone if the other agent is alive, and its successor if that one is gone. Only
time tells which, so its Hello waits. Time is counted in ticks, so a stall of the server proves
nothing.
"""

from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from roost.model.messages import Hello
from roost.model.record import SECOND
from roost.protocol.heartbeat_timeouts import HeartbeatTimeouts

SessionT = TypeVar("SessionT")

# What arrives sooner than this may have been sent by an agent that has died since.
_IN_FLIGHT_NS = 2 * SECOND


@dataclass
class _Rival(Generic[SessionT]):
    hello: Hello
    session: SessionT | None  # None between two of its attempts.
    waited_ns: int = 0
    heard_ns: int = 0  # When the other agent was last heard.
    proof_ns: int = 0  # When it was first heard late enough to count.


class Verdict(NamedTuple):
    hello: Hello
    is_clone: bool


class Rivals(Generic[SessionT]):
    def __init__(self, heartbeats: HeartbeatTimeouts) -> None:
        self._tick_ns, self._heartbeat_ns = heartbeats.tick_ns, heartbeats.heartbeat_interval_ns
        self._of_node: dict[str, dict[str, _Rival[SessionT]]] = {}

    def add(self, session: SessionT, hello: Hello) -> None:
        """One that dials again keeps the time that it has waited."""
        rivals = self._of_node.setdefault(hello.fingerprint.id, {})
        rival = rivals.setdefault(hello.agent_id, _Rival(hello, session))
        rival.hello, rival.session = hello, session

    def hang_up(self, node_id: str, session: SessionT) -> None:
        for rival in self._of_node.get(node_id, {}).values():
            if rival.session is session:
                rival.session = None

    def clear(self) -> list[SessionT]:
        """Returns those that were waiting."""
        every, self._of_node = self._of_node.values(), {}
        return [each.session for rivals in every for each in rivals.values() if each.session]

    def hear_node(self, node_id: str) -> None:
        for rival in self._of_node.get(node_id, {}).values():
            rival.heard_ns = rival.waited_ns
            if rival.waited_ns >= min(_IN_FLIGHT_NS, self._heartbeat_ns):
                rival.proof_ns = rival.proof_ns or rival.waited_ns

    def tick(self) -> list[str]:
        """Returns the nodes that have rivals."""
        for rivals in self._of_node.values():
            for rival in rivals.values():
                rival.waited_ns += self._tick_ns
        return list(self._of_node)

    def judge(self, node_id: str, is_linked: bool) -> dict[SessionT, Verdict]:
        """Those whose wait is over. At most one is a successor, and the rest go on against it."""
        rivals, verdicts = self._of_node.get(node_id, {}), {}
        for agent_id, rival in list(rivals.items()):
            is_clone = is_linked and self._is_disproved(rival)
            if is_clone or self._has_outlasted(rival, is_linked):
                del rivals[agent_id]
                if rival.session:
                    verdicts[rival.session] = Verdict(rival.hello, is_clone)
                if rival.session and not is_clone:
                    rivals |= {id: _Rival(each.hello, each.session) for id, each in rivals.items()}
                    break
        if not rivals:
            self._of_node.pop(node_id, None)
        return verdicts

    def _is_disproved(self, rival: _Rival[SessionT]) -> bool:
        # A stalled standby passes on a dead agent's last messages late, and then closes its link.
        return 0 < rival.proof_ns < rival.waited_ns - self._tick_ns

    def _has_outlasted(self, rival: _Rival[SessionT], is_linked: bool) -> bool:
        # A folder that has moved may be a copy, whose original is about to dial again.
        if not (is_linked or rival.hello.moved):
            return True
        return rival.waited_ns - rival.heard_ns >= 2 * self._heartbeat_ns
