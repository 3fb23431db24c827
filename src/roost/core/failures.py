"""Which nodes a group keeps failing on.

Failures are kept by job, group, node, and the hash of the group's tasks. So a new image or command
starts clean, and scaling forgives nothing.
"""

from roost.core.agenda import earliest
from roost.model.allocation import Allocation
from roost.model.failures import Failures, failures_key
from roost.model.record import MINUTE
from roost.model.registration import JobVersion
from roost.state.draft import Draft

WINDOW_NS = 5 * MINUTE
ENOUGH_TO_AVOID = 5
KEPT = 16


def note(draft: Draft, allocation: Allocation, count: int) -> None:
    version = draft.versions[allocation.job_index]
    if version.spec.on_every_node:
        return
    job, group, node_id = allocation.job, allocation.group, allocation.node_id
    hash = version.hashes[group]
    new_ns = (draft.now_ns,) * min(count, KEPT)
    if known := draft.failures.get(failures_key(job, group, hash, node_id)):
        # An earlier leader's clock may have run ahead.
        times_ns = sorted((*known.times_ns, *new_ns))
        draft.update(draft.failures, known, times_ns=tuple(times_ns[-KEPT:]))
    else:
        record = Failures(
            job=job, group=group, hash=hash, node_id=node_id, times_ns=new_ns, **draft.birth()
        )
        draft.put(draft.failures, record)


def avoided(draft: Draft, version: JobVersion, group: str) -> dict[str, int]:
    """The nodes that rank last for the group, each with the time at which that ends."""
    nodes = {}
    for each in draft.failures_of_job[version.job]:
        ours = each.group == group and each.hash == version.hashes[group]
        if ours and len(each.times_ns) >= ENOUGH_TO_AVOID:
            until_ns = each.times_ns[-ENOUGH_TO_AVOID] + WINDOW_NS
            if until_ns > draft.now_ns:
                nodes[each.node_id] = until_ns
    return nodes


def expire(draft: Draft, job: str) -> int | None:
    """Delete the records whose every failure is too old to count; say when the next will be."""
    next_ns = None
    for each in list(draft.failures_of_job[job]):
        expiry_ns = each.times_ns[-1] + WINDOW_NS
        if expiry_ns <= draft.now_ns or not draft.jobs.get(job):
            draft.delete(draft.failures, each)
        else:
            next_ns = earliest(next_ns, expiry_ns)
    return next_ns
