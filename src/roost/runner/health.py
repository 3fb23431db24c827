"""Judges an allocation's health, once for each watch.

It is healthy when all of its tasks have been running for `min_healthy_ns` of the watch; a restart
begins that count anew. Where the watch uses checks, they must pass for all of that time too. It is
unhealthy when a task fails, or at the deadline; where the watch `fails_fast`, also as soon as a
container's own check says so. Poststop tasks and finished hooks do not count.
In a group that `may_finish`, no finished task does, and to complete is to be healthy.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from roost.model.duration import format_duration
from roost.model.messages import Health, HealthWatch
from roost.model.task_state import TaskEvent
from roost.runner import lifecycle
from roost.runner.checks import CheckState, ContainerCheckState
from roost.runner.records import AllocationRecord
from roost.runner.task import noted


def judge(
    allocation: AllocationRecord, gates: Sequence[CheckState], may_start: bool, now_ns: int
) -> AllocationRecord:
    watch = _open_watch(allocation)
    if watch is None:
        return allocation
    if (name := allocation.failed_task) is not None:
        return _unhealthy(allocation, watch, f'The task "{name}" has failed', now_ns)
    if _has_finished(allocation):
        return replace(allocation, health=Health(watch.id, True, now_ns))
    if allocation.ending:
        return allocation
    if not allocation.watched_since_ns:
        if not may_start and not allocation.has_runs:
            return allocation
        allocation = replace(allocation, watched_since_ns=now_ns)
    for gate in gates if watch.use_checks and watch.fails_fast else ():
        if isinstance(gate, ContainerCheckState) and gate.status == "critical":
            return _unhealthy(allocation, watch, f"The {gate.summary} {gate.restart_cause}", now_ns)
    verdict_ns, healthy = _verdict(allocation, watch, gates)
    if now_ns < verdict_ns:
        return allocation
    if healthy:
        return replace(allocation, health=Health(watch.id, True, now_ns))
    reason = (
        f"The {_laggard(allocation, watch, gates)}"
        f" for the min_healthy_time of {format_duration(watch.min_healthy_ns)}"
        f" by the healthy_deadline of {format_duration(watch.deadline_ns)}"
    )
    return _unhealthy(allocation, watch, reason, now_ns)


def is_passing(allocation: AllocationRecord, gates: Sequence[CheckState]) -> bool:
    """Whether it runs and its checks pass just now, be it watched or not."""
    return lifecycle.is_up(allocation) and all(gate.passes(allocation.passing) for gate in gates)


def next_verdict_ns(allocation: AllocationRecord, gates: Sequence[CheckState]) -> int | None:
    watch = _open_watch(allocation)
    if watch is None or allocation.ending or not allocation.watched_since_ns:
        return None
    return _verdict(allocation, watch, gates)[0]


def _has_finished(allocation: AllocationRecord) -> bool:
    by_itself = allocation.finished or not allocation.ending
    return allocation.group.may_finish and allocation.has_ended and by_itself


def _open_watch(allocation: AllocationRecord) -> HealthWatch | None:
    watch, health = allocation.assignment.watch, allocation.health
    return None if watch and health and health.watch_id == watch.id else watch


def _verdict(
    allocation: AllocationRecord, watch: HealthWatch, gates: Sequence[CheckState]
) -> tuple[int, bool]:
    """When the verdict falls if nothing changes, and whether it is "healthy"."""
    deadline_ns = allocation.watched_since_ns + watch.deadline_ns
    tasks = [
        task
        for spec, task in allocation.members
        if lifecycle.hook(spec) != "poststop"
        and not (
            task.phase == "dead" and (lifecycle.is_errand(spec) or allocation.group.may_finish)
        )
    ]
    times = [
        task.state.started_ns if task.phase == "running" and not task.is_to_restart else None
        for task in tasks
    ]
    times += (gate.fit_since_ns for gate in gates if watch.use_checks)
    if None not in times and (allocation.ready or not watch.needs_ready):
        since_ns = max([allocation.watched_since_ns, *filter(None, times)])
        if since_ns + watch.min_healthy_ns <= deadline_ns:
            return since_ns + watch.min_healthy_ns, True
    return deadline_ns, False


def _laggard(allocation: AllocationRecord, watch: HealthWatch, gates: Sequence[CheckState]) -> str:
    """A check is blamed if it failed, or was late in passing though it had the time."""
    latest_ns = allocation.watched_since_ns + watch.deadline_ns - watch.min_healthy_ns
    for gate in gates if watch.use_checks else ():
        late = gate.fit_since_ns is None or gate.fit_since_ns > latest_ns
        failed = gate.last is not None and gate.last.status != "passing"
        if late and (failed or (gate.runs and gate.began_ns <= latest_ns)):
            return f"{gate.summary} had not passed"
    if watch.needs_ready and not allocation.ready:
        return "tasks had not listened on their service's port"
    return "tasks had not run"


def _unhealthy(
    allocation: AllocationRecord, watch: HealthWatch, reason: str, now_ns: int
) -> AllocationRecord:
    event = TaskEvent("Alloc Unhealthy", now_ns, reason)
    tasks = {name: noted(task, event) for name, task in allocation.tasks.items()}
    return replace(allocation, tasks=tasks, health=Health(watch.id, False, now_ns))
