"""Judges an allocation's health, once for each watch.

It is healthy when all of its tasks have been running for `min_healthy_ns` of the watch; a restart
begins that count anew. It is unhealthy when a task fails, or at the deadline.
"""

from msgspec.structs import replace

from roost.model.duration import format_duration
from roost.model.messages import Health, HealthWatch
from roost.model.task_state import TaskEvent
from roost.runner.records import AllocationRecord
from roost.runner.task import noted


def judge(allocation: AllocationRecord, may_start: bool, now_ns: int) -> AllocationRecord:
    watch = _open_watch(allocation)
    if watch is None:
        return allocation
    if (name := allocation.failed_task) is not None:
        return _unhealthy(allocation, watch, f'The task "{name}" has failed', now_ns)
    if allocation.ending:
        return allocation
    if not allocation.watched_since_ns:
        if not may_start and not allocation.has_runs:
            return allocation
        allocation = replace(allocation, watched_since_ns=now_ns)
    verdict_ns, healthy = _verdict(allocation, watch)
    if now_ns < verdict_ns:
        return allocation
    if healthy:
        return replace(allocation, health=Health(watch.id, True, now_ns))
    reason = (
        f"The tasks had not run for the min_healthy_time of {format_duration(watch.min_healthy_ns)}"
        f" by the healthy_deadline of {format_duration(watch.deadline_ns)}"
    )
    return _unhealthy(allocation, watch, reason, now_ns)


def next_verdict_ns(allocation: AllocationRecord) -> int | None:
    watch = _open_watch(allocation)
    if watch is None or allocation.ending or not allocation.watched_since_ns:
        return None
    return _verdict(allocation, watch)[0]


def _open_watch(allocation: AllocationRecord) -> HealthWatch | None:
    watch, health = allocation.assignment.watch, allocation.health
    return None if watch and health and health.watch_id == watch.id else watch


def _verdict(allocation: AllocationRecord, watch: HealthWatch) -> tuple[int, bool]:
    """When the verdict falls if nothing changes, and whether it is "healthy"."""
    deadline_ns = allocation.watched_since_ns + watch.deadline_ns
    tasks = allocation.tasks.values()
    if all(task.phase == "running" for task in tasks):
        since_ns = max([allocation.watched_since_ns, *(task.state.started_ns for task in tasks)])
        if since_ns + watch.min_healthy_ns <= deadline_ns:
            return since_ns + watch.min_healthy_ns, True
    return deadline_ns, False


def _unhealthy(
    allocation: AllocationRecord, watch: HealthWatch, reason: str, now_ns: int
) -> AllocationRecord:
    event = TaskEvent("Alloc Unhealthy", now_ns, reason)
    tasks = {name: noted(task, event) for name, task in allocation.tasks.items()}
    return replace(allocation, tasks=tasks, health=Health(watch.id, False, now_ns))
