"""A job's versions. Those that differ in counts alone are one *release*, and share replicas."""

from operator import attrgetter

from msgspec.structs import replace

from roost.core import images
from roost.model.allocation import Allocation
from roost.model.deployment import Deployment
from roost.model.job import Job
from roost.model.registration import JobVersion, Registration, Source, job_key
from roost.state.draft import Draft
from roost.state.tables import Tables


def add_version(
    draft: Draft,
    spec: Job,
    source: Source | None,
    reverts: bool = False,
    automatic: bool = False,
    scaled: str = "",
) -> JobVersion:
    """Make `spec` the job's current version. A unit of work may do this once: it has one index.

    `scaled` names the group, if the version is made by scaling one.
    """
    job = job_key(spec.namespace, spec.id)
    current = draft.current_version(job)
    recounts, scaled_at = 0, {}
    if current and not reverts and _differs_in_counts_alone(current.spec, spec):
        recounts = current.release
        deployment = draft.deployment_of(current)
        if deployment is None or deployment.active:  # A rollback that is under way stays one.
            reverts, automatic = current.reverts, current.automatic
    if current:
        kept = counts_of(current.spec).items() & counts_of(spec).items()
        scaled_at = {name: at for name, at in current.scaled_at.items() if name in dict(kept)}
    version = JobVersion(
        job=job,
        number=current.number + 1 if current else 0,
        spec=spec,
        hashes=images.hashes(draft, spec),
        source=source,
        reverts=reverts,
        automatic=automatic,
        recounts=recounts,
        scaled_at=scaled_at | {scaled: draft.index} if scaled else scaled_at,
        **draft.birth(),
    )
    draft.put(draft.versions, version)
    if registration := draft.jobs.get(job):
        # A new schedule counts from now. The same one goes on, so that an update loses no run.
        same = current is not None and current.spec.schedule == spec.schedule
        scheduled_ns = registration.scheduled_ns if same else draft.now_ns
        fields = {"job_index": draft.index, "dead_since_ns": 0, "scheduled_ns": scheduled_ns}
        draft.update(draft.jobs, registration, **fields)
    else:
        registration = Registration(
            job=job,
            job_index=draft.index,
            parent=job_key(spec.namespace, spec.parent_id) if spec.parent_id else "",
            idempotency_token=spec.dispatch_idempotency_token,
            scheduled_ns=draft.now_ns if spec.schedule else 0,
            **draft.birth(),
        )
        draft.put(draft.jobs, registration)
    return version


def counts_of(spec: Job) -> dict[str, int]:
    return {group.name: group.count for group in spec.groups}


def with_counts(spec: Job, counts: dict[str, int]) -> Job:
    groups = tuple(replace(each, count=counts.get(each.name, each.count)) for each in spec.groups)
    return replace(spec, groups=groups)


def _differs_in_counts_alone(old: Job, new: Job) -> bool:
    counts = counts_of(new)
    return counts != counts_of(old) and with_counts(old, counts) == new


def rolled_back(failed: JobVersion, stable: JobVersion) -> Job:
    """The stable job, at the counts to which the job has been scaled since."""
    scaled = (name for name, index in failed.scaled_at.items() if index > stable.create_index)
    return with_counts(stable.spec, {name: failed.group(name).count for name in scaled})


def is_part_of(state: Tables, allocation: Allocation, deployment: Deployment) -> bool:
    """Whether that deployment judges it, or continues the one that does."""
    own = state.deployments.get(allocation.deployment_id)
    return own is not None and own.origin == deployment.origin


def latest_recount(state: Tables, version: JobVersion) -> JobVersion:
    """What a replica of that version is shown as running, since scaling does not rewrite it."""
    alike = (v for v in state.versions_of_job[version.job] if v.release == version.release)
    return max(alike, key=attrgetter("create_index"), default=version)


def last_stable(draft: Draft, job: str) -> JobVersion | None:
    return next((version for version in draft.history(job) if version.stable), None)
