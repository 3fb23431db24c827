"""When a member of the overlay may be sent connections, and when those that it has are over.

It is ready once its tasks run, its checks pass, and something listens on each port that has no
check. A check without a verdict takes nothing away, so a new agent or an update in place disturbs
no traffic. Before a stop or a restart it lingers, unsignalled, until no connection is busy.

Users of images often publish ports that are never opened. So for images one port will do, and after
a while none, unless a deployment expects it to listen as its predecessor did.
"""

from dataclasses import dataclass

from msgspec.structs import replace

from roost.model.record import MILLISECOND, SECOND
from roost.runner.checks import Checks
from roost.runner.events import Survey, Surveyed
from roost.runner.lifecycle import awaits_restart, is_up
from roost.runner.records import AllocationRecord

LINGER_NS = 10 * SECOND
PATIENCE_NS = 60 * SECOND
_FIRST_PAUSE_NS = 10 * MILLISECOND
_LONGEST_PAUSE_NS = {False: SECOND, True: 100 * MILLISECOND}  # By whether it lingers.


@dataclass
class Traffic:
    due_ns: int | None = None  # Of the next survey.
    _subject: tuple[object, ...] = ()  # An answer about an earlier one is dropped.
    _surveys: int = 0
    _awaited: int = 0
    _pause_ns: int = 0
    _paused_ns: int = 0  # In all, for this subject.
    _answer: Surveyed | None = None

    def hear(self, answer: Surveyed, now_ns: int) -> None:
        if answer.number == self._awaited:
            self._answer, self._awaited = answer, 0
            self._paused_ns += self._pause_ns
            self.due_ns = now_ns + self._pause_ns

    def linger(self, allocation: AllocationRecord, now_ns: int) -> AllocationRecord:
        """Ends the lingering when its reason has ended."""
        if not allocation.lingers_until_ns:
            return allocation
        self._follow(allocation)
        assignment = allocation.assignment
        is_restarting = awaits_restart(allocation) and not allocation.ending
        if (
            now_ns < allocation.lingers_until_ns <= now_ns + LINGER_NS
            and (self._answer is None or self._answer.busy)
            and (assignment.order == "stop" or is_restarting)
            and not (assignment.skip_shutdown_delay or allocation.lost)
            and _runs(allocation)
        ):
            return allocation
        return replace(allocation, lingers_until_ns=0)

    def judge(self, allocation: AllocationRecord, checks: Checks) -> AllocationRecord:
        if not (allocation.assignment.attachments or allocation.ready):
            return allocation
        self._follow(allocation)
        listens = self._listens(allocation) or not unchecked_ports(allocation)
        ready = (
            is_up(allocation)
            and (allocation.ready or listens or self._is_out_of_patience(allocation))
            and all(state.passes(allocation.ready) for state in checks.states)
        )
        return replace(allocation, ready=ready, presumed_ready=ready and not listens)

    def survey(self, allocation: AllocationRecord, now_ns: int) -> Survey | None:
        """Call after `judge`."""
        lingers = bool(allocation.lingers_until_ns)
        seeks = allocation.assignment.attachments and is_up(allocation)
        ports = unchecked_ports(allocation) if seeks and not self._listens(allocation) else ()
        if self._awaited or not (lingers or ports):
            self.due_ns = None
            return None
        if self.due_ns is not None and now_ns < self.due_ns <= now_ns + self._pause_ns:
            return None
        self._surveys += 1
        self._awaited, self.due_ns = self._surveys, None
        self._pause_ns = min(self._pause_ns * 3 // 2 or _FIRST_PAUSE_NS, _LONGEST_PAUSE_NS[lingers])
        return Survey(allocation.id, self._surveys, ports, one_will_do=allocation.group.runs_images)

    def _listens(self, allocation: AllocationRecord) -> bool:
        was_heard = allocation.ready and not allocation.presumed_ready
        return was_heard or bool(self._answer and self._answer.listening)

    def _is_out_of_patience(self, allocation: AllocationRecord) -> bool:
        watch = allocation.assignment.watch
        is_excused = allocation.group.runs_images and not (watch and watch.needs_ready)
        return is_excused and self._paused_ns > PATIENCE_NS

    def _follow(self, allocation: AllocationRecord) -> None:
        subject = (_runs(allocation), allocation.lingers_until_ns)
        if subject != self._subject:
            self._subject, self._answer, self.due_ns = subject, None, None
            self._awaited = self._pause_ns = self._paused_ns = 0


def unchecked_ports(allocation: AllocationRecord) -> tuple[int, ...]:
    assignment, group = allocation.assignment, allocation.group
    ports = {each.label: each.inside for each in (*assignment.ports, *assignment.published)}

    def number(label: str) -> int:
        return ports.get(label) or (int(label) if label.isdecimal() else 0)

    # The ports of a range are opened when they are needed, as for a call's media.
    offered, checked = {each.inside for each in assignment.published if each.count == 1}, {0}
    for service in group.all_services:
        offered.add(number(service.port))
        if any(check.type in ("http", "tcp") for check in service.checks):
            checked.add(number(service.port))
    return () if group.runs_images and any(checked) else tuple(sorted(offered - checked))


def _runs(allocation: AllocationRecord) -> tuple[str, ...]:
    return tuple(task.run for task in allocation.tasks.values() if task.phase == "running")
