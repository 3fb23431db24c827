"""What happened in one run: lines for a reader, and marks that count the rare branches reached."""

from collections import Counter
from typing import NamedTuple

from roost.model.allocation import Allocation
from roost.model.record import SECOND
from roost.model.registration import slot_name
from roost.sim.clock import Clock

SHORT_TRACE_LINES = 40


class Violation(Exception):
    """A broken rule. With a `job`, the short trace leaves out the other jobs."""

    def __init__(self, rule: str, text: str, job: str = "") -> None:
        super().__init__(f"{rule}: {text}")
        self.job = job


class _Line(NamedTuple):
    at_ns: int
    text: str
    job: str


class Trace:
    def __init__(self, clock: Clock) -> None:
        self.marks: Counter[str] = Counter()
        self._clock = clock
        self._lines: list[_Line] = []

    def note(self, text: str, job: str = "") -> None:
        self._lines.append(_Line(self._clock.now_ns, text, job))

    def mark(self, branch: str) -> None:
        self.marks[branch] += 1

    def whole(self) -> list[str]:
        return [_shown(each) for each in self._lines]

    def short(self, job: str) -> list[str]:
        lines = [each for each in self._lines if not job or each.job in ("", job)]
        return [_shown(each) for each in lines[-SHORT_TRACE_LINES:]]


def named(allocation: Allocation) -> str:
    slot = slot_name(allocation.job, allocation.group, allocation.slot)
    return f"{slot} {allocation.id[:4]} on {allocation.node_name}"


def _shown(line: _Line) -> str:
    return f"{line.at_ns / SECOND:9.2f}s  {line.text}"
