"""One pass over one job: its nodes, its deployment, what should change, where, and the books.

A pass reads only records, so it may be repeated at any time; on a settled job it writes nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

from roost.core import allocations, children, deployments, failures, retention
from roost.core.agenda import earliest
from roost.core.apply_plan import Executor
from roost.core.evaluations import Account
from roost.core.place.room import Room
from roost.core.reconcile.group import GroupReconciler
from roost.core.reconcile.reading import Reading
from roost.core.reconcile.replicated import ReplicatedGroup
from roost.core.reconcile.system import SystemGroup
from roost.core.slices import Sliced
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.deployment import Deployment
from roost.model.evaluation import Trigger
from roost.model.reasons import Reason
from roost.model.registration import JobStatus, JobVersion


class Outcome(NamedTuple):
    finished: bool
    examined: int
    look_again_ns: int | None = None
    waits: Sequence[Reason] = ()
    awaited_room: Room | None = None


def schedule_job(
    work: Workspace, job: str, trigger: Trigger, budget: int, whole: bool = False
) -> Sliced[Outcome]:
    """Write about `budget` allocations at most. If more remain, the outcome is not finished.

    A `whole` pass reads every allocation. It decides the same, and its waits name every slot.
    """
    version = work.current_version(job)
    account = Account(work, job, trigger)
    lost_ns = allocations.follow_nodes(work, job)
    continued = deployments.cancel_others(work, job, version)
    yield
    groups, orphans = _read_groups(work, job, version, whole)
    yield
    deployment = _deployment(work, version, groups, continued) if version else None
    reverted = version is not None and work.jobs[job].job_index != version.create_index
    if reverted or any(group.has_promoted_canaries() for group in groups):
        return Outcome(False, 0)  # The groups must be read again.

    executor = Executor(work, account, version, deployment, budget)
    for name, current in orphans.items():
        reason = "its group left the job" if groups else "its job was stopped"
        yield from executor.retire_group(name, current, reason)
    for group in groups:
        yield
        intent = yield from group.reconcile(deployment)
        yield
        yield from executor.apply(intent)
    account.note_changes(executor.changes)
    examined = executor.refusals + sum(len(group.reading) for group in groups)
    if not executor.finished:
        return Outcome(False, examined)

    yield
    if deployment:
        deployment = deployments.recount(work, deployment, _targets(groups, deployment))
        yield
    account.settle(version, executor.shortfalls, executor.retry_ns, deployment)
    _note_status(work, job, executor.held_up)
    times_ns = (
        lost_ns,
        children.keep_time(work, version) if version else None,
        executor.retry_ns,
        deployments.next_deadline_ns(deployment),
        retention.trim_job(work, job),
        failures.expire(work, job),
    )
    return Outcome(True, examined, earliest(*times_ns), executor.waits, executor.awaited_room)


def _read_groups(
    work: Workspace, job: str, version: JobVersion | None, whole: bool
) -> tuple[list[GroupReconciler], dict[str, list[Allocation]]]:
    """The groups that should run, and the current allocations of any others."""
    groups: list[GroupReconciler] = []
    if version and not (version.spec.stop or version.spec.is_parent):
        kind = SystemGroup if version.spec.on_every_node else ReplicatedGroup
        groups += (kind(work, version, group, whole) for group in version.spec.groups)
    others = sorted(work.rosters[job].keys() - {group.name for group in groups})
    return groups, {name: Reading(work, job, name, whole).read_all().in_order() for name in others}


def _deployment(
    work: Workspace,
    version: JobVersion,
    groups: list[GroupReconciler],
    continued: Deployment | None,
) -> Deployment | None:
    deployment = work.deployment_of(version)
    if deployment is None:
        rollouts = {group.name: rollout for group in groups if (rollout := group.plan_rollout())}
        if not rollouts or all(group.is_dormant for group in groups):
            return None
        deployment = deployments.start(work, version, rollouts, continued)
        if not (continued or work.rosters[version.job] or version.spec.on_every_node):
            return deployment  # Nothing is there to count until this pass has placed it.
    return deployments.advance(work, deployment, _targets(groups, deployment))


def _targets(
    groups: list[GroupReconciler], deployment: Deployment
) -> dict[str, deployments.Targets]:
    watched = deployment.groups if deployment.active else ()
    return {group.name: group.targets(deployment) for group in groups if group.name in watched}


def _note_status(work: Workspace, job: str, held_up: bool) -> None:
    registration = work.jobs.get(job)
    if registration is None:
        return
    spec = work.versions[registration.job_index].spec
    status: JobStatus = "dead"
    endless = (spec.type == "system" or spec.is_parent) and not spec.stop
    names = (group.name for each in work.versions_of_job[job] for group in each.spec.groups)
    if endless or any(work.holders_in_group[job, name] for name in names):
        status = "running"
    elif work.open_evaluations[job] or held_up:
        status = "pending"
    for each in list(work.relevant[job]) if status == "dead" else ():
        # Nothing more will run, so its service addresses and ingress ports can go.
        work.update(work.allocations, each, service_keys=(), published=())
    dead_since_ns = (registration.dead_since_ns or work.now_ns) if status == "dead" else 0
    work.update(work.jobs, registration, status=status, dead_since_ns=dead_since_ns, error="")
