"""One pass over one job: its nodes, its deployment, what should change, where, and the books.

A pass reads only records, so it may be repeated at any time; on a settled job it writes nothing.
"""

from collections import defaultdict
from typing import NamedTuple

from roost.core import allocations, deployments, retention
from roost.core.agenda import earliest
from roost.core.carry_out import Executor
from roost.core.evaluations import Account
from roost.core.reconcile.replicated import ReplicatedGroup
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.deployment import Deployment
from roost.model.evaluation import Trigger
from roost.model.registration import JobStatus, JobVersion


class Outcome(NamedTuple):
    finished: bool
    examined: int
    look_again_ns: int | None = None


def schedule_job(work: Workspace, job: str, trigger: Trigger, budget: int) -> Outcome:
    """Write about `budget` allocations at most. If more remain, the outcome is not finished."""
    version = work.current_version(job)
    account = Account(work, job, trigger)
    examined = len(work.relevant[job])
    allocations.follow_nodes(work, job)
    deployments.cancel_others(work, job, version)

    current: defaultdict[str, list[Allocation]] = defaultdict(list)
    for allocation in work.relevant[job]:
        if allocation.current:
            current[allocation.group].append(allocation)
    groups = []
    if version and not version.spec.stop:
        groups = [
            ReplicatedGroup(work, version, group, current.pop(group.name, []))
            for group in version.spec.groups
        ]

    deployment = _deployment(work, version, groups) if version else None
    if version and work.jobs[job].job_index != version.create_index:
        return Outcome(False, examined)  # It was reverted: start again on that version.
    if deployment and any(group.has_promoted_canaries(deployment) for group in groups):
        return Outcome(False, examined)

    executor = Executor(work, account, version, deployment, budget)
    reason = "its group left the job" if groups else "its job was stopped"
    for name, orphans in current.items():
        executor.retire_group(name, orphans, reason)
    for group in groups:
        executor.carry_out(group.reconcile(deployment, account.force_reschedule))
    account.note_changes(executor.changes)
    if deployment:
        deployment = deployments.recount(work, deployment)
    if not executor.finished:
        return Outcome(False, examined)

    deployment_id = deployment.id if deployment else ""
    account.settle(version, executor.shortfalls, executor.retry_ns, deployment_id)
    _note_status(work, job)
    expiry_ns = retention.trim_job(work, job)
    deadline_ns = deployments.next_deadline_ns(deployment)
    return Outcome(True, examined, earliest(executor.retry_ns, deadline_ns, expiry_ns))


def _deployment(
    work: Workspace, version: JobVersion, groups: list[ReplicatedGroup]
) -> Deployment | None:
    deployment = work.deployment_of(version)
    if deployment is None:
        rollouts = {group.name: rollout for group in groups if (rollout := group.plan_rollout())}
        if not rollouts:
            return None
        deployment = deployments.start(work, version, rollouts)
    return deployments.advance(work, deployment)


def _note_status(work: Workspace, job: str) -> None:
    registration = work.jobs.get(job)
    if registration is None:
        return
    status: JobStatus = "dead"
    if any(not allocation.ended for allocation in work.relevant[job]):
        status = "running"
    elif work.open_evaluations[job]:
        status = "pending"
    dead_since_ns = (registration.dead_since_ns or work.now_ns) if status == "dead" else 0
    work.update(work.jobs, registration, status=status, dead_since_ns=dead_since_ns, error="")
