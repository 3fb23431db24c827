"""Stacks. No view holds a job's settings or a file's content."""

from roost.api.views import Json
from roost.api.views.fields import stamps
from roost.core.stacks.removal import explain_removal
from roost.model.job import Job
from roost.model.stack_records import Stack, StackRevision, service_name, services_of
from roost.state.tables import Tables


def stack_stub(state: Tables, stack: Stack) -> Json:
    versions = state.stack_versions(stack.namespace, stack.name)
    return {
        "Namespace": stack.namespace,
        "Name": stack.name,
        "State": stack.state,
        "Revision": stack.revision,
        "Services": [_service_stub(each.spec) for each in versions],
        "Networks": stack.networks,
        "Volumes": stack.volumes,
        "PrunedJobs": stack.pruned_jobs,
        "PrunedNetworks": stack.pruned_networks,
        "Kept": stack.kept,
        "Error": state.error_of("stacks", stack.key),
        **stamps(stack),
    }


def _service_stub(job: Job) -> Json:
    tasks = dict(zip(services_of(job), (task.name for task in job.groups[0].tasks), strict=True))
    return {"Name": service_name(job), "JobID": job.id, "Tasks": tasks}


def stack_view(state: Tables, stack: Stack) -> Json:
    history = state.stack_history(stack.key)
    revisions = list(map(_revision_view, history, [*history[1:], None]))
    waits = list(explain_removal(state, stack))
    return stack_stub(state, stack) | {"Revisions": revisions, "WaitsFor": waits}


def _revision_view(revision: StackRevision, previous: StackRevision | None) -> Json:
    before = {job.id: job for job in previous.spec.jobs} if previous else {}
    jobs = revision.spec.jobs
    return {
        "Revision": revision.number,
        "Restores": revision.restores or None,
        "Services": sorted(map(service_name, jobs)),
        "Changed": sorted(service_name(job) for job in jobs if before.get(job.id) != job),
        **stamps(revision),
    }
