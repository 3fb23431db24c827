"""One allocation's checks: when each is probed, and what the outcomes add up to.

A check is about its task, or about all main tasks and sidecars where a group's service names none.
It is probed while one of them runs: at once, and then `interval` after each outcome. It begins
afresh when one of them starts or ends, or an update changes it. Nothing here is stored, so a probe
costs no write, and a new agent believes only what it has seen for itself.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, get_args

from roost.model.job import Check, Service
from roost.model.messages import CheckResult
from roost.model.problem import quoted
from roost.runner.events import CheckStatus, Probe, Probed
from roost.runner.lifecycle import is_errand
from roost.runner.records import AllocationRecord

CHECK_TYPES = ("http", "tcp", "script")
_INITIAL: dict[str, CheckStatus] = {each: each for each in get_args(CheckStatus)}
_SHOWN_OUTPUT = 200


@dataclass
class CheckState:
    service: Service
    check: Check
    task: str  # Whose service it is; empty for the group's.
    runs: tuple[str, ...]  # Of the tasks that it is about.
    began_ns: int
    due_ns: int | None = None  # None while a probe is out, or no task runs.
    probe: int = 0  # The one that is out.
    status: CheckStatus | None = None
    last: Probed | None = None
    last_ns: int = 0
    fit_since_ns: int | None = None  # Since when its status has been good enough for an update.
    streak: int = 0  # Successes in a row, or below zero, failures.
    strikes: int = 0  # Towards the limit of `check_restart`.

    @property
    def subject(self) -> str:
        return self.task or self.check.task

    @property
    def gates_health(self) -> bool:
        return self.check.on_update != "ignore"

    @property
    def summary(self) -> str:
        name = f"check {quoted(self.check.name)} of the service {quoted(self.service.name)}"
        if self.last is None:
            return f"{name} (no result yet)"
        code = f"HTTP {self.last.status_code}" if self.last.status_code else ""
        output = " ".join(self.last.output.split())[:_SHOWN_OUTPUT]
        shown = "".join(each if each.isprintable() else "?" for each in output)
        return f"{name} (last output: {': '.join(filter(None, (code, shown)))})"

    def passes(self, did_before: bool) -> bool:
        """Having begun afresh, it takes nothing away until it has failed."""
        undecided = self.status is None or self.streak >= 0
        return self.status in ("passing", "warning") or (did_before and undecided)

    def hear(self, outcome: Probed, now_ns: int) -> None:
        check = self.check
        self.last, self.last_ns = outcome, now_ns
        self.probe, self.due_ns = 0, now_ns + check.interval_ns
        if outcome.status != "critical":
            self.streak = max(self.streak, 0) + 1
            if self.streak >= check.success_before_passing:
                self.become(outcome.status, now_ns)
        else:
            self.streak = min(self.streak, 0) - 1
            if -self.streak >= check.failures_before_critical:
                self.become("critical", now_ns)
            elif 0 < check.failures_before_warning <= -self.streak:
                self.become("warning", now_ns)
        if policy := check.check_restart:
            bad = ("critical",) if policy.ignore_warnings else ("critical", "warning")
            ailing = self.status in bad and outcome.status in bad
            counts = ailing and now_ns >= self.began_ns + policy.grace_ns
            self.strikes = self.strikes + 1 if counts else 0

    def become(self, status: CheckStatus | None, now_ns: int) -> None:
        self.status = status
        tolerated = status == "warning" and self.check.on_update == "ignore_warnings"
        if status != "passing" and not tolerated:
            self.fit_since_ns = None
        elif self.fit_since_ns is None:
            self.fit_since_ns = now_ns


@dataclass
class Checks:
    _states: dict[str, CheckState] = field(default_factory=dict)
    _probes: int = 0

    @property
    def states(self) -> list[CheckState]:
        return list(self._states.values())

    @property
    def gates(self) -> list[CheckState]:
        return [state for state in self._states.values() if state.gates_health]

    @property
    def over_limit(self) -> list[CheckState]:
        return [
            state
            for state in self._states.values()
            if state.check.check_restart and 0 < state.check.check_restart.limit <= state.strikes
        ]

    @property
    def next_wake_ns(self) -> int | None:
        times = (state.due_ns for state in self._states.values())
        return min((at_ns for at_ns in times if at_ns is not None), default=None)

    def follow(self, allocation: AllocationRecord, now_ns: int) -> None:
        """Catches up with the allocation's job and runs."""
        known, self._states = self._states, {}
        for id, task, service, check in _declared(allocation):
            runs = _runs(allocation, task or check.task)
            subject = allocation.group.task(task or check.task)
            if subject and is_errand(subject) and not runs:
                continue  # Or it would hold up the allocation's health for ever.
            old = known.get(id)
            if old and (old.check, old.service.port, old.runs) == (check, service.port, runs):
                old.service, self._states[id] = service, old
                continue
            state = self._states[id] = CheckState(service, check, task, runs, now_ns)
            if old and old.check == check:
                state.last, state.last_ns = old.last, old.last_ns
            if runs:
                state.due_ns = now_ns
                state.become(_INITIAL.get(check.initial_status), now_ns)

    def probes(self, allocation: AllocationRecord, now_ns: int) -> Iterator[Probe]:
        for state in self._states.values():
            # A clock that was set back must not put a probe off.
            if state.due_ns is None or now_ns < state.due_ns <= now_ns + state.check.interval_ns:
                continue
            self._probes += 1
            state.probe, state.due_ns = self._probes, None
            about = (allocation.assignment, allocation.job, state.task, state.service, state.check)
            yield Probe(state.probe, *about, allocation.address, state.runs[0])

    def hear(self, outcome: Probed, now_ns: int) -> None:
        """The outcome of a probe from before its check began afresh is dropped."""
        for state in self._states.values():
            if state.probe == outcome.number:
                state.hear(outcome, now_ns)

    def results(self) -> list[CheckResult]:
        return [
            CheckResult(
                id=hashlib.sha256(id.encode()).hexdigest()[:32],
                check=state.check.name,
                service=state.service.name,
                task=state.task,
                gates_health=state.gates_health,
                status=_shown(state.status),
                status_code=state.last.status_code if state.last else 0,
                output=state.last.output if state.last else "",
                at_ns=state.last_ns or state.began_ns,
            )
            for id, state in self._states.items()
        ]


def _shown(status: CheckStatus | None) -> Literal["pending", "success", "failure"]:
    return "pending" if status is None else "success" if status == "passing" else "failure"


def _declared(allocation: AllocationRecord) -> Iterator[tuple[str, str, Service, Check]]:
    group = allocation.group
    for task, services in (("", group.services), *((t.name, t.services) for t in group.tasks)):
        checks = ((service, check) for service in services for check in service.checks)
        for index, (service, check) in enumerate(checks):
            if check.type in CHECK_TYPES:
                yield f"{allocation.id}/{task}/{index}", task, service, check


def _runs(allocation: AllocationRecord, subject: str) -> tuple[str, ...]:
    return tuple(
        task.run
        for spec, task in allocation.members
        if task.phase == "running" and (spec.name == subject if subject else not is_errand(spec))
    )
