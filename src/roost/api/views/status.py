"""The verdict on a job or a stack. Its size does not grow with the number of allocations."""

import heapq
from collections.abc import Sequence
from operator import attrgetter

from roost.api.views import Json
from roost.api.views.allocations import AllocationViews
from roost.core.progress import GroupProgress, Progress
from roost.core.status import Status, Verdict, stack_verdict
from roost.model.allocation import Allocation
from roost.model.registration import split_job_key
from roost.model.stack_records import stack_key
from roost.model.task_state import count_failures
from roost.state.committed import Committed

_MOST_ALLOCATIONS = 10


def job_status_view(state: Committed, status: Status) -> Json:
    namespace, job_id = split_job_key(status.job)
    progress, verdict = status.progress, status.verdict
    notable = _notable(progress) if progress else []
    return {
        "Namespace": namespace,  # With the id, it says whose secrets the messages may quote.
        "JobID": job_id,
        "Service": progress.service if progress else "",
        "Version": progress.version.number if progress else None,
        "SameRelease": sorted(progress.same_release.values()) if progress else [],
        "RolledBackFrom": status.rolled_back_from,
        "Since": status.since_ns,
        **_verdict_view(verdict),
        "Blames": verdict.blames,
        "Blocked": bool(progress and progress.is_blocked),
        "Unfinished": verdict.is_unfinished,
        "Awaits": [each for each in progress.awaits if each != job_id] if progress else [],
        "Groups": list(map(_group_view, progress.groups)) if progress else [],
        "Allocations": list(map(AllocationViews(state, notable).stub, notable)),
    }


def stack_status_view(
    state: Committed, namespace: str, name: str, statuses: Sequence[Status]
) -> Json:
    record = state.stacks.get(stack_key(namespace, name))
    return {
        "Namespace": namespace,
        "Name": name,
        **_verdict_view(stack_verdict(name, statuses, record)),
        "Services": [job_status_view(state, each) for each in statuses],
    }


def _verdict_view(verdict: Verdict) -> Json:
    return {"State": verdict.state, "Outcome": verdict.outcome, "Message": verdict.sentence}


def _group_view(group: GroupProgress) -> Json:
    return {
        "Name": group.name,
        "Wanted": group.wanted,
        "Done": group.done,
        "Running": group.running,
        "Goal": group.goal,
        "Text": group.text,
    }


def _notable(progress: Progress) -> list[Allocation]:
    """The few that are most worth a look, in the order of their slots."""
    found, deployment = progress.newest, progress.deployment
    if deployment and deployment.status != "successful":
        found = [each for each in found if each.job_index in progress.same_release]
    found = heapq.nsmallest(_MOST_ALLOCATIONS, found, key=_urgency)
    return sorted(found, key=attrgetter("group", "slot", "node_id"))


def _urgency(allocation: Allocation) -> int:
    if allocation.observed.status == "failed" or allocation.health.verdict is False:
        return 0
    if allocation.observed.status == "running" and allocation.health.verdict:
        return 4
    if allocation.observed.status == "complete":
        return 5
    if count_failures(allocation.observed.tasks):
        return 1
    return 3 if allocation.observed.status == "running" else 2
