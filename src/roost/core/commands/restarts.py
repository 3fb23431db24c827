"""Commands that begin and cancel rolling restarts."""

from roost.core.controllers import restarts
from roost.core.workspace import Workspace
from roost.model.commands import CancelRestarts, Conflict, NotFound, Receipt, Refused, RestartJob
from roost.model.hints import suggested
from roost.model.problem import quoted
from roost.model.registration import split_job_key
from roost.model.restart import Restart


def begin(work: Workspace, command: RestartJob) -> Receipt:
    """Restarts of different groups may run side by side."""
    spec, (namespace, name) = command.spec, split_job_key(command.job)
    for other in _running(work, command.job):
        if not spec.group or other.spec.group in ("", spec.group):
            cancel = suggested("job restart --cancel", namespace, name)
            raise Conflict(f"job {quoted(name)} is being restarted already; `{cancel}` ends that")
    restart = Restart(id=command.id, job=command.job, spec=spec, **work.birth())
    if not restarts.due(work, restart):
        task = f" {quoted(spec.task)}" if spec.task else ""
        group = f" in group {quoted(spec.group)}" if spec.group else ""
        raise Refused(f"job {quoted(name)} has no running task{task}{group}")
    work.put(work.restarts, restart)
    return Receipt(work.index)


def cancel(work: Workspace, command: CancelRestarts) -> Receipt:
    running = _running(work, command.job)
    if not running:
        raise Refused(f"job {quoted(split_job_key(command.job)[1])} is not being restarted")
    for each in running:
        restarts.end(work, each, "cancelled", "an operator cancelled it")
    return Receipt(work.index)


def _running(work: Workspace, job: str) -> list[Restart]:
    if not work.jobs.get(job):
        raise NotFound(f"job not found: {quoted(split_job_key(job)[1])}")
    return [each for each in work.restarts_of_job[job] if each.status == "running"]
