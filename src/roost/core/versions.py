"""Making a new version of a job."""

from roost.model.job import Job, replacement_hash
from roost.model.registration import JobVersion, Registration, Source, job_key
from roost.state.draft import Draft


def add_version(
    draft: Draft, spec: Job, source: Source | None, reverts: bool = False
) -> JobVersion:
    """Make `spec` the job's current version. A unit of work may do this once: it has one index."""
    job = job_key(spec.namespace, spec.id)
    current = draft.current_version(job)
    version = JobVersion(
        job=job,
        number=current.number + 1 if current else 0,
        spec=spec,
        hashes={group.name: replacement_hash(spec, group) for group in spec.groups},
        source=source,
        reverts=reverts,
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


def last_stable(draft: Draft, job: str) -> JobVersion | None:
    return next((version for version in draft.history(job) if version.stable), None)
