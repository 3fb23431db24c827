"""What an operator or a changed template asks of an allocation's running tasks.

A restart that is asked for uses up no restart attempt, and is no failure.
"""

from msgspec.structs import replace

from roost.model.problem import quoted
from roost.model.task_state import TaskEvent
from roost.runner import task
from roost.runner.events import FailAsked, Note, Request, RestartAsked, SignalAsked, SignalRun
from roost.runner.records import AllocationRecord, TaskRecord


class Refused(Exception):
    """Its text is for the operator."""


def running_tasks(allocation: AllocationRecord, name: str | None) -> tuple[str, ...]:
    """The named task, or else all that run. Raises Refused rather than return none."""
    if name and name not in allocation.tasks:
        names = ", ".join(allocation.tasks)
        raise Refused(f"the allocation has no task {quoted(name)}, only {names}")
    found = tuple(
        each
        for each, record in allocation.tasks.items()
        if record.state.state == "running" and each == (name or each)
    )
    if not found:
        subject = f"the task {quoted(name)} is not" if name else "no task of the allocation is"
        raise Refused(f"{subject} running")
    return found


def restartable_tasks(
    allocation: AllocationRecord, name: str | None, all_tasks: bool
) -> tuple[str, ...]:
    """With `all_tasks`, those that have finished run again too. Raises Refused."""
    if name and all_tasks:
        raise Refused("name one task or ask for all tasks, not both")
    running = running_tasks(allocation, name)
    if allocation.ending:
        raise Refused("the allocation is stopping, so its tasks are not restarted")
    return tuple(allocation.tasks) if all_tasks else running


def granted(allocation: AllocationRecord, request: Request, now_ns: int) -> AllocationRecord:
    if isinstance(request, RestartAsked | FailAsked) and (
        allocation.ending or allocation.has_ended
    ):
        return allocation
    changed = {name: _granted(allocation.tasks[name], request, now_ns) for name in request.tasks}
    return replace(allocation, tasks=allocation.tasks | changed)


def ordered(allocation: AllocationRecord, now_ns: int) -> AllocationRecord:
    """Acts on a RestartOrder. The tasks' marks and its id are stored as one, so only once."""
    order = allocation.assignment.restart
    if order is None or order.id == allocation.restart_id:
        return allocation
    names = tuple(
        name
        for name, record in allocation.tasks.items()
        if record.phase == "running" and order.task in ("", name)
    )
    request = RestartAsked(allocation.id, names, "An operator asked for a restart of the job")
    return replace(granted(allocation, request, now_ns), restart_id=order.id)


def signals(allocation: AllocationRecord, request: SignalAsked) -> list[SignalRun]:
    records = (allocation.tasks[name] for name in request.tasks)
    return [SignalRun(each.run, request.signal) for each in records if each.run]


def _granted(record: TaskRecord, request: Request, now_ns: int) -> TaskRecord:
    match request:
        case RestartAsked():
            return task.renew(record, request.reason, now_ns)
        case SignalAsked():
            return task.noted(record, TaskEvent("Signaling", now_ns, request.reason))
        case FailAsked():
            return task.condemn(record, request.reason, now_ns)
        case Note():
            note = task.superseded if request.supersedes else task.noted
            return note(record, TaskEvent(request.type, now_ns, request.message))
