"""Agents that claim a node while another agent may still be that node.

Such a rival is a clone if the other agent is alive, and its successor if that one is gone. Only
time tells which, so its Hello waits. Time is counted in ticks, so a stall of the server proves
nothing.
"""

from dataclasses import dataclass
from typing import Literal

from roost.model.messages import Hello
from roost.model.record import SECOND
from roost.protocol.silence import Silence

# What arrives sooner than this may have been sent by an agent that has died since.
_IN_FLIGHT_NS = 2 * SECOND


@dataclass
class Rivalry:
    hello: Hello
    silence: Silence
    _waited_ns: int = 0
    _heard_ns: int = 0
    _proof_ns: int = 0  # When the other agent was first heard late enough to count.

    def hear_other(self) -> None:
        self._heard_ns = self._waited_ns
        if self._waited_ns >= min(_IN_FLIGHT_NS, self.silence.heartbeat_interval_ns):
            self._proof_ns = self._proof_ns or self._waited_ns

    def tick(self) -> None:
        self._waited_ns += self.silence.tick_ns

    def verdict(self, other_is_linked: bool) -> Literal["wait", "successor", "clone"]:
        # A folder that has moved may be a copy, whose original is about to dial again.
        if not (other_is_linked or self.hello.moved):
            return "successor"
        # A stalled standby passes on a dead agent's last messages late, and then closes its link.
        has_lasted = self._proof_ns and self._waited_ns > self._proof_ns + self.silence.tick_ns
        if other_is_linked and has_lasted:
            return "clone"
        is_gone = self._waited_ns - self._heard_ns >= 2 * self.silence.heartbeat_interval_ns
        return "successor" if is_gone else "wait"
