"""One allocation's checks: when each is probed, and what the outcomes add up to.

A check is about its task, or about all main tasks and sidecars where a group's service names none.
It is probed while one of them runs: at once, and then `interval` after each outcome. It begins
afresh when one of them starts or ends, or an update changes it. Nothing here is stored, so a probe
costs no write, and a new agent believes only what it has seen for itself.

A container's own check belongs to no service, and counts its failures as Docker does. It
restarts no run that has yet to pass it, which may be loading a dump or replaying a log.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar, Literal, get_args

from roost.model.job import Check, Service
from roost.model.messages import CheckResult
from roost.model.problem import quoted
from roost.runner.container_check import container_check
from roost.runner.events import CheckStatus, Probe, Probed
from roost.runner.lifecycle import finishes, is_errand
from roost.runner.records import AllocationRecord

CHECK_TYPES = ("http", "tcp", "script")
_INITIAL: dict[str, CheckStatus] = {each: each for each in get_args(CheckStatus)}
_SHOWN_OUTPUT = 200


@dataclass
class CheckState:
    restart_cause: ClassVar[str] = "has reached its check_restart limit"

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
    def title(self) -> str:
        return f"check {quoted(self.check.name)} of the service {quoted(self.service.name)}"

    @property
    def pause_ns(self) -> int:
        """From the last outcome to the next probe."""
        return self.check.interval_ns

    @property
    def summary(self) -> str:
        if self.last is None:
            return f"{self.title} (no result yet)"
        code = f"HTTP {self.last.status_code}" if self.last.status_code else ""
        output = " ".join(self.last.output.split())[:_SHOWN_OUTPUT]
        shown = "".join(each if each.isprintable() else "?" for each in output)
        return f"{self.title} (last output: {': '.join(filter(None, (code, shown)))})"

    @property
    def is_over_limit(self) -> bool:
        policy = self.check.check_restart
        return policy is not None and 0 < policy.limit <= self.strikes

    def passes(self, did_before: bool) -> bool:
        """Having begun afresh, it takes nothing away until it has failed."""
        undecided = self.status is None or self.streak >= 0
        return self.status in ("passing", "warning") or (did_before and undecided)

    def hear(self, outcome: Probed, now_ns: int) -> None:
        self.last, self.last_ns = outcome, now_ns
        self._count(outcome, now_ns)
        self.probe, self.due_ns = 0, now_ns + self.pause_ns

    def _count(self, outcome: Probed, now_ns: int) -> None:
        check = self.check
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


@dataclass(kw_only=True)
class ContainerCheckState(CheckState):
    restart_cause: ClassVar[str] = "says that the container is unhealthy"

    started_ns: int  # The container's start, which a new agent does not move.
    start_period_ns: int
    start_interval_ns: int
    has_passed: bool  # In this run.

    @property
    def is_over_limit(self) -> bool:
        return self.has_passed and super().is_over_limit

    @property
    def title(self) -> str:
        return f"health check of the task {quoted(self.task)}"

    @property
    def pause_ns(self) -> int:
        starting = self.status is None and self.last_ns < self.started_ns + self.start_period_ns
        return self.start_interval_ns if starting else self.check.interval_ns

    def _count(self, outcome: Probed, now_ns: int) -> None:
        if outcome.status == "passing":
            self.streak = self.strikes = 0
            self.has_passed = True
            self.become("passing", now_ns)
        elif self.status or now_ns >= self.started_ns + self.start_period_ns:
            self.strikes += 1
            self.streak = -self.strikes
            if self.strikes >= self.check.failures_before_critical:
                self.become("critical", now_ns)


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
        return [state for state in self._states.values() if state.is_over_limit]

    @property
    def next_wake_ns(self) -> int | None:
        times = (state.due_ns for state in self._states.values())
        return min((at_ns for at_ns in times if at_ns is not None), default=None)

    def follow(self, allocation: AllocationRecord, now_ns: int) -> None:
        """Catches up with the allocation's job and runs."""
        known, self._states = self._states, {}
        declared = (*_of_services(allocation, now_ns), *_of_containers(allocation, now_ns))
        for id, state in declared:
            service, check, runs = state.service, state.check, state.runs
            if not runs and _is_excused(allocation, state.subject):
                continue  # Or it would hold up the allocation's health for ever.
            old = known.get(id)
            if old and (old.check, old.service.port, old.runs) == (check, service.port, runs):
                old.service, self._states[id] = service, old
                continue
            self._states[id] = state
            if old and old.check == check:
                state.last, state.last_ns = old.last, old.last_ns
            if runs:
                state.due_ns = now_ns
                state.become(_INITIAL.get(check.initial_status), now_ns)

    def probes(self, allocation: AllocationRecord, now_ns: int) -> Iterator[Probe]:
        for state in self._states.values():
            # A clock that was set back must not put a probe off.
            if state.due_ns is None or now_ns < state.due_ns <= now_ns + state.pause_ns:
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


def _of_services(allocation: AllocationRecord, now_ns: int) -> Iterator[tuple[str, CheckState]]:
    group = allocation.group
    for task, services in (("", group.services), *((t.name, t.services) for t in group.tasks)):
        checks = ((service, check) for service in services for check in service.checks)
        for index, (service, check) in enumerate(checks):
            if check.type in CHECK_TYPES:
                runs = _runs(allocation, task or check.task)
                state = CheckState(service, check, task, runs, now_ns)
                yield f"{allocation.id}/{task}/{index}", state


def _of_containers(allocation: AllocationRecord, now_ns: int) -> Iterator[tuple[str, CheckState]]:
    for spec, record in allocation.members:
        if found := container_check(allocation, spec):
            state = ContainerCheckState(
                Service(),
                found.check,
                spec.name,
                _runs(allocation, spec.name),
                now_ns,
                started_ns=record.state.started_ns,
                start_period_ns=found.start_period_ns,
                start_interval_ns=found.start_interval_ns,
                has_passed=allocation.passing and record.phase == "running",  # For a new agent.
            )
            yield f"{allocation.id}/{spec.name}/container", state


def _is_excused(allocation: AllocationRecord, subject: str) -> bool:
    """Whether it is as it should be that this task does not run."""
    spec = allocation.group.task(subject)
    if spec is None:
        return False
    is_done = allocation.tasks[subject].phase == "dead" and finishes(allocation, spec)
    return is_errand(spec) or (is_done and not allocation.has_ended)


def _runs(allocation: AllocationRecord, subject: str) -> tuple[str, ...]:
    return tuple(
        task.run
        for spec, task in allocation.members
        if task.phase == "running" and (spec.name == subject if subject else not is_errand(spec))
    )
