"""What is forgotten, and when. Nothing that bears on a decision ever is.

Each function returns when it should next be called, if ever.
"""

from collections.abc import Iterable
from itertools import islice

from roost.core import allocations, disks
from roost.core.agenda import earliest
from roost.core.dependencies import is_depended_on
from roost.core.network import fences
from roost.core.versions import last_stable
from roost.model.acl import Token
from roost.model.node import Node
from roost.model.record import HOUR, MINUTE
from roost.model.registration import Registration
from roost.model.stack_records import stack_key_of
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
EXPIRED_TOKEN_AGE_NS = HOUR  # Until then, its bearer is told why it is refused.


def expire_node(draft: Draft, node: Node) -> int | None:
    """A node that anything still waits for is kept."""
    volumes = draft.volumes_on_node[node.id]
    awaited = draft.holders_on_node[node.id] or any(draft.claims_on_volume[v.id] for v in volumes)
    bound = any(not each.on_shared_storage for each in draft.binds_on_node[node.id])
    if node.status != "down" or awaited or bound:
        return None
    if expiry_ns := _expiry_ns(draft, node.status_changed_ns, DOWN_NODE_AGE_NS):
        return expiry_ns
    forget_node(draft, node)
    return None


def forget_node(draft: Draft, node: Node) -> None:
    """Its volumes hold data, so they are remembered in case it comes back."""
    draft.delete(draft.nodes, node)
    for holder in list(draft.holders_on_node[node.id]):
        allocations.lose(draft, holder, "its node was purged")
    if peer := draft.peers.get(node.id):
        fences.fence(draft, peer)
    for volume in list(draft.volumes_on_node[node.id]):
        unclaimed = volume.origin == "configured" and not draft.claims_on_volume[volume.id]
        if unclaimed or volume.is_gone:
            draft.delete(draft.volumes, volume)


def expire_token(draft: Draft, token: Token) -> int | None:
    expiry_ns = _expiry_ns(draft, token.expires_ns, EXPIRED_TOKEN_AGE_NS)
    if expiry_ns is None:
        draft.delete(draft.tokens, token)
    return expiry_ns


def _expiry_ns(draft: Draft, since_ns: int, age_ns: int) -> int | None:
    """When something will be too old, or None if it is, or if a collection has overtaken it."""
    expiry_ns = since_ns + age_ns
    return (
        None if expiry_ns <= draft.now_ns or since_ns <= draft.cluster.collected_ns else expiry_ns
    )


def trim_job(draft: Draft, job: str) -> int | None:
    registration = draft.jobs.get(job)
    expiry_ns = None
    if registration and _is_over(draft, registration):
        expiry_ns = _expiry_ns(draft, registration.dead_since_ns, DEAD_JOB_AGE_NS)
        if expiry_ns is None:
            forget_job(draft, registration)
            registration = None
    times = _trim_allocations(draft, job, registration), _trim_evaluations(draft, job, registration)
    _trim_versions(draft, job)
    return earliest(expiry_ns, *times, disks.expire(draft, job))


def forget_job(draft: Draft, registration: Registration) -> None:
    """Its allocations stay until they have ended, since they hold what they were given."""
    draft.delete(draft.jobs, registration)
    if registration.parent:  # A launch never runs again.
        disks.purge(draft, registration.job, keep_claims=False)
    for allocation in list(draft.relevant[registration.job]):
        draft.update(draft.allocations, allocation, current=False)
    for allocation in [each for each in draft.past[registration.job] if not each.attachments]:
        draft.delete(draft.allocations, allocation)
    for deployment in list(draft.deployments_of_job[registration.job]):
        draft.delete(draft.deployments, deployment)


def _is_over(draft: Draft, registration: Registration) -> bool:
    spec = draft.versions[registration.job_index].spec
    stack = draft.stacks.get(stack_key_of(spec))
    if stack and (stack.state == "removing" or stack.pruned_jobs):
        return False  # Its dependencies order the teardown, which then purges it.
    done = spec.type in ("batch", "sysbatch") and not is_depended_on(draft, registration.job)
    return registration.status == "dead" and (spec.stop or done)


def _trim_allocations(draft: Draft, job: str, registration: Registration | None) -> int | None:
    past = draft.past[job]
    if registration is None:
        return _trim(draft, draft.allocations, (a for a in past if not a.attachments), len(past), 0)
    if not past:
        return None
    spec = draft.versions[registration.job_index].spec
    slots = sum(g.count for g in spec.groups) * (len(draft.nodes) if spec.on_every_node else 1)
    excess = len(past) - PAST_ALLOCATIONS_PER_JOB - PAST_ALLOCATIONS_PER_SLOT * slots
    # A sticky disk goes with its allocation's files, so it is kept until its heir has it.
    # One with addresses in quarantine is kept until they are freed.
    unneeded = (each for each in past if not (draft.heirs_of[each.id] or each.attachments))
    return _trim(draft, draft.allocations, unneeded, excess, PAST_ALLOCATION_AGE_NS)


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
        if next_ns := _expiry_ns(draft, row.modify_ns, age_ns):
            break
        doomed.append(row)
    for row in doomed:
        draft.delete(table, row)
    return next_ns


def _trim_versions(draft: Draft, job: str) -> None:
    if len(draft.versions_of_job[job]) == 1 and draft.jobs.get(job):
        return
    kept = [*draft.history(job)[:VERSIONS_PER_JOB], last_stable(draft, job)]
    indexes = {each.create_index for each in kept if each}
    for version in list(draft.versions_of_job[job]):
        if version.create_index not in indexes and not draft.version_use[version.create_index]:
            if deployment := draft.deployment_of(version):
                draft.delete(draft.deployments, deployment)
            draft.delete(draft.versions, version)
