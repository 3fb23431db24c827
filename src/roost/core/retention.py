"""What is forgotten, and when. Nothing that bears on a decision ever is.

Each function returns when it should next be called, if ever.
"""

from collections.abc import Iterable
from itertools import islice

from roost.core.agenda import earliest
from roost.core.versions import last_stable
from roost.model.record import HOUR, MINUTE
from roost.model.registration import Registration
from roost.state.draft import Draft
from roost.state.table import Row, Table

PAST_ALLOCATIONS_PER_SLOT = 5
PAST_ALLOCATIONS_PER_JOB = 20  # On top of those for its slots.
PAST_ALLOCATION_AGE_NS = 4 * HOUR
EVALUATIONS_PER_JOB = 100
EVALUATION_AGE_NS = 4 * HOUR
PURGED_EVALUATION_AGE_NS = 5 * MINUTE  # Whoever purged the job is still polling these.
VERSIONS_PER_JOB = 6
DEAD_JOB_AGE_NS = 4 * HOUR
DOWN_NODE_AGE_NS = 24 * HOUR


def expire_node(draft: Draft, node_id: str) -> int | None:
    node = draft.nodes.get(node_id)
    if node is None or node.status != "down":
        return None
    expiry_ns = node.status_changed_ns + DOWN_NODE_AGE_NS
    if expiry_ns > draft.now_ns:
        return expiry_ns
    draft.delete(draft.nodes, node)
    return None


def trim_job(draft: Draft, job: str) -> int | None:
    registration = draft.jobs.get(job)
    expiry_ns = _job_expiry_ns(draft, registration) if registration else None
    if registration and expiry_ns and expiry_ns <= draft.now_ns:
        forget_job(draft, registration)
        registration = expiry_ns = None
    times = _trim_allocations(draft, job, registration), _trim_evaluations(draft, job, registration)
    _trim_versions(draft, job)
    return earliest(expiry_ns, *times)


def forget_job(draft: Draft, registration: Registration) -> None:
    """Its allocations stay until they have ended, since they hold what they were given."""
    draft.delete(draft.jobs, registration)
    for allocation in list(draft.relevant[registration.job]):
        draft.update(draft.allocations, allocation, current=False)
    for allocation in list(draft.past[registration.job]):
        draft.delete(draft.allocations, allocation)
    for deployment in list(draft.deployments_of_job[registration.job]):
        draft.delete(draft.deployments, deployment)


def _job_expiry_ns(draft: Draft, registration: Registration) -> int | None:
    spec = draft.versions[registration.job_index].spec
    if registration.status == "dead" and (spec.stop or spec.type == "batch"):
        return registration.dead_since_ns + DEAD_JOB_AGE_NS
    return None


def _trim_allocations(draft: Draft, job: str, registration: Registration | None) -> int | None:
    past = draft.past[job]
    if registration is None:
        return _trim(draft, draft.allocations, past, len(past), 0)
    slots = sum(group.count for group in draft.versions[registration.job_index].spec.groups)
    excess = len(past) - PAST_ALLOCATIONS_PER_JOB - PAST_ALLOCATIONS_PER_SLOT * slots
    return _trim(draft, draft.allocations, past, excess, PAST_ALLOCATION_AGE_NS)


def _trim_evaluations(draft: Draft, job: str, registration: Registration | None) -> int | None:
    closed = [each for each in draft.evaluations_of_job[job] if not each.open]
    age_ns = EVALUATION_AGE_NS if registration else PURGED_EVALUATION_AGE_NS
    return _trim(draft, draft.evaluations, closed, len(closed) - EVALUATIONS_PER_JOB, age_ns)


def _trim(
    draft: Draft, table: Table[Row], oldest_first: Iterable[Row], excess: int, age_ns: int
) -> int | None:
    rows = iter(oldest_first)
    doomed = list(islice(rows, max(excess, 0)))
    next_ns = None
    for row in rows:
        if row.modify_ns + age_ns > draft.now_ns:
            next_ns = row.modify_ns + age_ns
            break
        doomed.append(row)
    for row in doomed:
        draft.delete(table, row)
    return next_ns


def _trim_versions(draft: Draft, job: str) -> None:
    kept = [*draft.history(job)[:VERSIONS_PER_JOB], last_stable(draft, job)]
    indexes = {each.create_index for each in kept if each}
    for version in list(draft.versions_of_job[job]):
        if version.create_index not in indexes and not draft.version_use[version.create_index]:
            if deployment := draft.deployment_of(version):
                draft.delete(draft.deployments, deployment)
            draft.delete(draft.versions, version)
