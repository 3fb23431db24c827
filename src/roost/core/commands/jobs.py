"""Commands about jobs. Each change to a job is a new version; the same job again is none."""

from msgspec.structs import replace

from roost.core import allocations, evaluations, retention, volumes
from roost.core.commands import namespaces
from roost.core.commands.networks import check_networks, check_ports
from roost.core.place.binds import claim_found_data
from roost.core.routing.sites import check_claims
from roost.core.versions import add_version, counts_of, with_counts
from roost.core.workspace import Workspace
from roost.model.commands import (
    Conflict,
    EvaluateJob,
    MarkStable,
    NotFound,
    Receipt,
    Refused,
    RegisterJob,
    RevertJob,
    ScaleJob,
    StopJob,
)
from roost.model.evaluation import Trigger
from roost.model.job import Group, Job
from roost.model.limits import MAX_JOB_COUNT, over_limit
from roost.model.problem import did_you_mean, quoted
from roost.model.registration import (
    SYSTEM_NAMESPACE,
    JobVersion,
    ScalingEvent,
    job_key,
    split_job_key,
)

SCALING_EVENTS_PER_JOB = 20


def register(
    work: Workspace, command: RegisterJob, checks_rivals: bool = True, is_own: bool = False
) -> Receipt:
    spec = command.spec
    if spec.namespace == SYSTEM_NAMESPACE and not is_own:
        raise Refused(f"the jobs in {SYSTEM_NAMESPACE} are Roost's own; see `roost routing enable`")
    current = work.current_version(job_key(spec.namespace, spec.id))
    _check_index(current, command.check_index)
    namespaces.check_exists(work, spec.namespace)
    if current and _kind(current.spec) != _kind(spec):
        raise Refused(
            f"job {quoted(spec.id)} is a {_kind(current.spec)} job, and cannot become a "
            f"{_kind(spec)} job; purge it first"
        )
    if _lineage(spec) != (_lineage(current.spec) if current else ("", False, "")):
        raise Refused("ParentID, Dispatched and Payload are set only by launching a job")
    _check_pool(work, spec.node_pool)
    check_networks(work, spec)
    if checks_rivals:
        check_ports(work, spec)
        check_claims(work, spec)
    if current and command.preserve_counts:
        spec = _with_counts(spec, counts_of(current.spec))
    if current is None or current.spec != spec or command.force:
        current = add_version(work, spec, command.source)
    elif current.automatic and current.stable:  # What a rollback brought back is now asked for.
        current = work.update(work.versions, current, automatic=False)
    claim_found_data(work, current, command.found)
    return _evaluate(work, current, "job-register")


def stop(work: Workspace, command: StopJob) -> Receipt:
    version = work.current_version(command.job)
    if command.purge:  # Its data outlives the job's record, if that was only collected.
        volumes.purge(work, command.job, command.keep_claims)
    if version is None:
        return Receipt(work.index)  # As in Nomad, a removal can be repeated.
    if command.purge or command.skip_shutdown_delay:
        # At once, because the same step may register the job anew, and must not adopt these.
        skip = command.skip_shutdown_delay
        for each in [each for each in work.relevant[command.job] if not each.ended]:
            allocations.stop(work, each, "its job was stopped", skip_shutdown_delay=skip)
    if command.purge:
        retention.forget_job(work, work.jobs[command.job])
    elif not version.spec.stop:
        version = add_version(work, replace(version.spec, stop=True), version.source)
    return _evaluate(work, version, "job-deregister")


def scale(work: Workspace, command: ScaleJob) -> Receipt:
    version = current_version(work, command.job)
    _check_index(version, command.check_index)
    group = version.spec.group(command.group)
    if group is None:
        hint = did_you_mean(command.group, (each.name for each in version.spec.groups))
        raise Refused(f"job {quoted(version.spec.id)} has no group {quoted(command.group)}{hint}")
    receipt = Receipt(work.index, job_index=version.create_index)
    if command.count is not None:
        _check_count(group, command.count, command.override_policy)
        if version.spec.on_every_node and command.count > 1:
            raise Refused(f"a {version.spec.type} job has one allocation on each node, or none")
        if command.count != group.count:
            _check_nothing_is_held(work, version)
            spec = _with_counts(version.spec, {group.name: command.count})
            version = add_version(work, spec, version.source, scaled=group.name)
        receipt = _evaluate(work, version, "job-scaling")
    event = ScalingEvent(
        group=group.name,
        count=command.count,
        previous_count=group.count,
        message=command.message,
        error=command.error,
        meta=command.meta,
        evaluation_id=receipt.evaluation_id,
        index=work.index,
        at_ns=work.now_ns,
    )
    registration = work.jobs[command.job]
    events = (event, *registration.scaling_events)[:SCALING_EVENTS_PER_JOB]
    work.update(work.jobs, registration, scaling_events=events)
    return receipt


def evaluate(work: Workspace, command: EvaluateJob) -> Receipt:
    version = current_version(work, command.job)
    if command.force_reschedule:
        for each in [a for a in work.relevant[command.job] if a.observed.status == "failed"]:
            work.update(work.allocations, each, forced=True)
    return _evaluate(work, version, "job-register")


def revert(work: Workspace, command: RevertJob) -> Receipt:
    current = current_version(work, command.job)
    if command.check_version not in (None, current.number):
        raise Conflict(f"the job is at version {current.number}, not {command.check_version}")
    if command.version == current.number:
        raise Refused(f"version {command.version} is the job's current version")
    target = _numbered(work, command.job, command.version)
    _check_pool(work, target.spec.node_pool)
    check_networks(work, target.spec)
    check_ports(work, target.spec)
    version = add_version(work, target.spec, target.source, reverts=True)
    return _evaluate(work, version, "job-register")


def mark_stable(work: Workspace, command: MarkStable) -> Receipt:
    current_version(work, command.job)
    work.update(work.versions, _numbered(work, command.job, command.version), stable=command.stable)
    return Receipt(work.index)


def _numbered(work: Workspace, job: str, number: int) -> JobVersion:
    history = {each.number: each for each in work.history(job)}
    if number not in history:
        kept = ", ".join(map(str, sorted(history)))
        raise NotFound(f"the job has no version {number}; its versions are {kept}")
    return history[number]


def _kind(spec: Job) -> str:
    return "parameterized " * spec.awaits_dispatch + "periodic " * bool(spec.periodic) + spec.type


def _lineage(spec: Job) -> tuple[str, bool, str]:
    return spec.parent_id, spec.dispatched, spec.payload


def current_version(work: Workspace, job: str) -> JobVersion:
    version = work.current_version(job)
    if version is None:
        raise NotFound(f"job {quoted(split_job_key(job)[1])} not found")
    return version


def _evaluate(work: Workspace, version: JobVersion, trigger: Trigger) -> Receipt:
    if version.spec.is_parent:  # It has nothing to place, and Nomad's clients expect none.
        return Receipt(work.index, job_index=version.create_index)
    evaluation = evaluations.request(work, version, trigger)
    return Receipt(work.index, evaluation.id, version.create_index)


def _check_index(current: JobVersion | None, expected: int | None) -> None:
    actual = current.create_index if current else 0
    if expected is None or expected == actual:
        return
    if current is None:
        cause = "the job does not exist"
    elif expected == 0:
        cause = "the job exists already"
    else:
        cause = f"the job has changed since, and its index is now {actual}"
    # The `nomad` command line and Terraform recognise the conflict by these first words.
    raise Conflict(f"Enforcing job modify index {expected}: {cause}")


def _check_pool(work: Workspace, name: str) -> None:
    if not work.pools.get(name):
        hint = did_you_mean(name, (pool.spec.name for pool in work.pools))
        raise Refused(f"there is no node pool {quoted(name)}{hint}")


def _check_count(group: Group, count: int, override_policy: bool) -> None:
    if count < 0:
        raise Refused(f"count is {count}; it cannot be negative")
    policy = group.scaling
    if policy and not override_policy and not policy.min <= count <= policy.max:
        raise Refused(
            f"count is {count}, but the scaling block of group {quoted(group.name)} "
            f"allows {policy.min} to {policy.max}"
        )


def _check_nothing_is_held(work: Workspace, version: JobVersion) -> None:
    """A new version would end the deployment, and with it an operator's chance to decide."""
    deployment = work.deployment_of(version)
    if deployment is None or not deployment.active:
        return
    if deployment.status == "paused" or any(g.unpromoted for g in deployment.groups.values()):
        raise Refused(
            f"job scaling blocked due to active deployment {deployment.id[:8]}; "
            "promote, resume or fail it first"
        )


def _with_counts(spec: Job, counts: dict[str, int]) -> Job:
    spec = with_counts(spec, counts)
    total = sum(group.count for group in spec.groups)
    if total > MAX_JOB_COUNT:
        raise Refused(over_limit("the job's total count", total, MAX_JOB_COUNT))
    return spec
