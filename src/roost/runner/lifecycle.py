"""The order in which an allocation's tasks start and stop.

    start:  prestart ─► main ─► poststart
    stop:   leader ─► main, and hooks that are no sidecars ─► sidecars ─► poststop starts

Main tasks wait for prestart sidecars to run, and for other prestart tasks to succeed. The order
holds again after a reboot or a requested restart, but a restart by the policy waits for nobody.
It all follows from the tasks' phases, so a new agent has nothing else to recover.
"""

from roost.model.job import Task
from roost.runner.records import AllocationRecord


def hook(spec: Task) -> str:
    """Empty for a main task."""
    return spec.lifecycle.hook if spec.lifecycle else ""


def is_sidecar(spec: Task) -> bool:
    return bool(spec.lifecycle and spec.lifecycle.sidecar) and hook(spec) != "poststop"


def is_errand(spec: Task) -> bool:
    """A hook that is done once it succeeds, whatever the job's type."""
    return bool(hook(spec)) and not is_sidecar(spec)


def finishes(allocation: AllocationRecord, spec: Task) -> bool:
    may_finish = allocation.is_batch or allocation.group.may_finish
    return is_errand(spec) or (may_finish and not is_sidecar(spec))


def is_up(allocation: AllocationRecord) -> bool:
    """Whether some of its lasting tasks run, none is to restart, and the others have finished."""
    lasting = [task for spec, task in allocation.members if not is_errand(spec)]
    is_leaving = allocation.ending or any(task.is_to_restart for task in lasting)
    return {task.phase for task in lasting} - {"dead"} == {"running"} and not is_leaving


def awaits_restart(allocation: AllocationRecord) -> bool:
    """Whether a task runs on that is to be stopped for a restart."""
    return any(task.is_to_restart and task.phase == "running" for task in allocation.tasks.values())


def is_unwanted(allocation: AllocationRecord, spec: Task) -> bool:
    """Poststop tasks outlast the order to stop, unless there is nothing or no room to clean up."""
    if not allocation.ending or hook(spec) != "poststop":
        return allocation.ending
    return _is_given_up(allocation) or not (allocation.runs or allocation.finished)


def may_start(allocation: AllocationRecord, spec: Task) -> bool:
    if hook(spec) == "poststop":
        return allocation.ending and _may_clean_up(allocation)
    if allocation.assignment.order != "run":
        return False
    if allocation.tasks[spec.name].due_ns:
        return True
    if any(record.renewing for record in allocation.tasks.values()):
        return False
    awaited = {"": ("prestart",), "poststart": ("prestart", "")}.get(hook(spec), ())
    return all(
        record.phase == "dead" or (record.phase == "running" and not is_errand(other))
        for other, record in allocation.members
        if hook(other) in awaited
    )


def may_signal(allocation: AllocationRecord, spec: Task) -> bool:
    """Whether its turn to be stopped has come. Room that is given away is left all at once."""
    if _is_given_up(allocation):
        return True
    return all(
        record.phase == "dead" for other, record in allocation.members if _turn(other) < _turn(spec)
    )


def work_is_done(allocation: AllocationRecord) -> bool:
    """Whether only sidecars and poststop tasks are left."""
    return all(
        record.phase == "dead" or is_sidecar(spec) or hook(spec) == "poststop"
        for spec, record in allocation.members
    )


def _is_given_up(allocation: AllocationRecord) -> bool:
    return allocation.lost or allocation.assignment.order in ("lost", "ended")


def _may_clean_up(allocation: AllocationRecord) -> bool:
    return all(
        record.phase == "dead" or hook(spec) == "poststop" for spec, record in allocation.members
    )


def _turn(spec: Task) -> int:
    if hook(spec) == "poststop":
        return 3
    return 0 if spec.leader else 2 if is_sidecar(spec) else 1
