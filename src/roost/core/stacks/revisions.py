"""A stack's revisions, and the configs and secrets that its jobs use."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from roost.core.retention import VERSIONS_PER_JOB
from roost.model.commands import NotFound, Refused
from roost.model.job import Job
from roost.model.problem import quoted
from roost.model.stack_records import SealedFile, Stack, StackRevision, StackSpec
from roost.model.variable import Variable, job_files_prefix
from roost.state.draft import Draft
from roost.state.tables import Tables

REVISIONS_PER_STACK = VERSIONS_PER_JOB


def add_revision(draft: Draft, stack: Stack, applied: StackSpec, restores: int = 0) -> int:
    """Note the stack as it now is, unless that is its latest revision. Returns the number."""
    history = draft.stack_history(stack.key)
    latest = spec_of(draft, history[0]) if history else StackSpec()
    versions = [
        each
        for each in draft.stack_versions(stack.namespace, stack.name)
        if not (each.spec.stop or each.spec.id in stack.pruned_jobs)
    ]
    jobs = _dependencies_first([each.spec for each in versions])
    networks = {each.name: each for each in (*latest.networks, *applied.networks)}
    external = {*latest.external_volumes} - {*stack.volumes} | {*applied.external_volumes}
    sources = {v.source for job in jobs for group in job.groups for v in group.volumes.values()}
    files = (v for job in jobs for v in files_of(draft, job.namespace, job.id) if reads([job], v))
    spec = StackSpec(
        jobs,
        tuple(networks[name] for name in sorted(networks.keys() & networks_of(jobs))),
        tuple(sorted(external & sources)),
        tuple(SealedFile(each.path, each.key_id, each.sealed) for each in files),
    )
    indexes = {each.spec.id: each.create_index for each in versions}
    if history and spec == latest:
        draft.update(draft.stack_revisions, history[0], spec=spec, job_indexes=indexes)
        return stack.revision
    revision = StackRevision(
        stack=stack.key,
        number=stack.revision + 1,
        spec=spec,
        job_indexes=indexes,
        restores=restores,
        **draft.birth(),
    )
    draft.put(draft.stack_revisions, revision)
    draft.update(draft.stacks, stack, revision=revision.number)
    for old in history[REVISIONS_PER_STACK - 1 :]:
        draft.delete(draft.stack_revisions, old)
    return revision.number


def rollback_target(state: Tables, stack: Stack, number: int | None) -> StackRevision:
    """By default, the one before the latest."""
    history = state.stack_history(stack.key)
    if number is None:
        if len(history) < 2:
            raise Refused(f"stack {quoted(stack.name)} has no earlier revision")
        return history[1]
    for revision in history:
        if revision.number == number:
            return revision
    kept = ", ".join(str(each.number) for each in reversed(history)) or "none"
    raise NotFound(f"stack {quoted(stack.name)} has no revision {number}; it has {kept}")


def spec_of(state: Tables, revision: StackRevision) -> StackSpec:
    """A job's version may have learnt its image's digest since, so that is preferred."""
    versions = (
        (job, state.versions.get(revision.job_indexes[job.id])) for job in revision.spec.jobs
    )
    return replace(revision.spec, jobs=tuple(v.spec if v else job for job, v in versions))


def networks_of(jobs: Iterable[Job]) -> set[str]:
    return {name for job in jobs for group in job.groups for name in group.overlays}


def dependencies_of(job: Job) -> set[str]:
    """The ids of other jobs."""
    return {each.job for group in job.groups for each in group.depends_on} - {job.id}


def files_of(state: Tables, namespace: str, job_id: str) -> list[Variable]:
    found = state.variables_in_folder[namespace, job_files_prefix(job_id)]
    return sorted(found, key=lambda each: each.path)


def reads(jobs: Iterable[Job], file: Variable) -> bool:
    tasks = (task for job in jobs for group in job.groups for task in group.tasks)
    return any(file.path in template.data for task in tasks for template in task.templates)


def _dependencies_first(jobs: Sequence[Job]) -> tuple[Job, ...]:
    ordered: list[Job] = []
    left = {job.id: job for job in jobs}
    while left:
        free = [job for job in left.values() if dependencies_of(job).isdisjoint(left)]
        ordered += [left.pop(job.id) for job in free or list(left.values())]
    return tuple(ordered)
