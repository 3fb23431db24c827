"""Commands that launch a child of a periodic or parameterized job."""

from base64 import b64encode

from roost.core import children
from roost.core.commands.jobs import current_version
from roost.core.workspace import Workspace
from roost.model.commands import DispatchJob, ForcePeriodic, Receipt, Refused
from roost.model.evaluation import Evaluation
from roost.model.job import Parameterized
from roost.model.limits import MAX_PAYLOAD_BYTES, over_limit
from roost.model.problem import did_you_mean, quoted
from roost.model.record import SECOND
from roost.model.registration import JobVersion


def force(work: Workspace, command: ForcePeriodic) -> Receipt:
    parent = _running(work, command.job)
    if parent.spec.periodic is None or parent.spec.awaits_dispatch:
        raise Refused(f"job {quoted(parent.spec.id)} is not periodic")
    return _receipt(work, *children.launch_run(work, parent, work.now_ns))


def dispatch(work: Workspace, command: DispatchJob) -> Receipt:
    parent = _running(work, command.job)
    spec, token = parent.spec, command.idempotency_token
    if spec.parameterized is None or not spec.awaits_dispatch:
        raise Refused(f"job {quoted(spec.id)} is not parameterized")
    _check(spec.parameterized, command)
    for earlier in work.dispatched_with[parent.job, token] if token else ():
        return Receipt(earlier.create_index, job_index=earlier.job_index, job=earlier.job)
    prefix = f"{command.id_prefix}-" if command.id_prefix else ""
    launched = children.launch(
        work,
        parent,
        f"dispatch-{prefix}{work.now_ns // SECOND}-{work.new_id()[:8]}",
        "job-register",
        dispatched=True,
        dispatch_idempotency_token=token,
        payload=b64encode(command.payload).decode(),
        meta=spec.meta | command.meta,
        priority=command.priority or spec.priority,
    )
    return _receipt(work, *launched)


def _running(work: Workspace, job: str) -> JobVersion:
    version = current_version(work, job)
    if version.spec.stop:
        raise Refused(f"job {quoted(version.spec.id)} is stopped")
    return version


def _check(asks: Parameterized, command: DispatchJob) -> None:
    if asks.payload == "required" and not command.payload:
        raise Refused("the job requires a payload")
    if asks.payload == "forbidden" and command.payload:
        raise Refused("the job forbids a payload")
    if len(command.payload) > MAX_PAYLOAD_BYTES:
        raise Refused(over_limit("the payload's size", len(command.payload), MAX_PAYLOAD_BYTES))
    known = (*asks.meta_required, *asks.meta_optional)
    for key, value in command.meta.items():
        if key not in known:
            raise Refused(f"the job takes no meta key {quoted(key)}{did_you_mean(key, known)}")
        if "\0" in value or len(value) > MAX_PAYLOAD_BYTES:
            raise Refused(f"the meta value {quoted(key)} has a NUL, or is over the limit on size")
    if missing := [quoted(each) for each in asks.meta_required if each not in command.meta]:
        raise Refused(f"the job requires the meta keys {', '.join(missing)}")
    if not 0 <= command.priority <= 100:
        raise Refused(f"priority is {command.priority}; it must be from 1 to 100")
    if (
        len(command.id_prefix) > 128
        or not command.id_prefix.isprintable()
        or " " in command.id_prefix
    ):
        raise Refused("an id prefix is up to 128 printable characters, without spaces")


def _receipt(work: Workspace, child: JobVersion, evaluation: Evaluation | None) -> Receipt:
    return Receipt(
        work.index, evaluation.id if evaluation else "", child.create_index, job=child.job
    )
