"""A deployment's life: one for each version, until every slot is healthy on it or time runs out.

The progress deadline runs from the start, so a deployment that can place nothing fails too. It
starts again with each new healthy allocation, and stands still while an operator or a dependency
is awaited. Scaling does not start it again: the new version's deployment continues the old one's.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import NamedTuple, get_args

from msgspec.structs import replace

from roost.core.agenda import earliest
from roost.core.reconcile.reading import Reading
from roost.core.versions import add_version, is_part_of, last_stable, rolled_back
from roost.core.workspace import Workspace
from roost.model.allocation import IN_SIGHT, Allocation
from roost.model.deployment import Deployment, Rollout
from roost.model.health import Health, HealthState
from roost.model.job import UpdateStrategy
from roost.model.registration import JobVersion
from roost.model.stack import terms_of

SeatOf = Callable[[Allocation], Hashable | None]

_STATES = get_args(HealthState)
_UNHEALTHY = [each for each in _STATES if Health(each).verdict is False]


class Targets(NamedTuple):
    """The seats that must be healthy for a group to be done: its slots, or its nodes."""

    total: int
    seat_of: SeatOf
    read: Callable[[], Reading]  # Afresh. Every member of its cohorts is in a seat that counts.
    stuck: bool = False  # There are none, and that is no success.
    may_finish: bool = False  # A seat whose tasks have finished is as good as healthy.
    held_up: bool = False  # By a dependency.


def cancel_others(work: Workspace, job: str, version: JobVersion | None) -> Deployment | None:
    """Cancel what is under way for another version. Returns it, if only counts have changed."""
    if version is None or version.spec.stop:
        description = "Cancelled: the job was stopped"
    else:
        description = f"Cancelled: version {version.number} took its place"
    continued = None
    for each in list(work.deployments_of_job[job]):
        if each.active and (version is None or each.job_index != version.create_index):
            work.update(work.deployments, each, status="cancelled", description=description)
            if version and work.versions[each.job_index].release == version.release:
                continued = each
    return continued


def plan_rollout(update: UpdateStrategy, total: int, canaries: int) -> Rollout:
    return Rollout(
        desired_total=total,
        desired_canaries=canaries,
        auto_promote=update.auto_promote,
        auto_revert=update.auto_revert,
        progress_deadline_ns=update.progress_deadline_ns,
    )


def start(
    work: Workspace, version: JobVersion, groups: dict[str, Rollout], continued: Deployment | None
) -> Deployment:
    if continued:
        groups = {
            name: _continuing(each, continued.groups.get(name)) for name, each in groups.items()
        }
    deployment = Deployment(
        id=work.new_id(),
        job=version.job,
        job_index=version.create_index,
        job_version=version.number,
        status="running",
        description=running_description(groups),
        groups=groups,
        continues=continued.origin if continued else "",
        **work.birth(),
    )
    return work.put(work.deployments, deployment)


def _continuing(rollout: Rollout, before: Rollout | None) -> Rollout:
    if before is None:
        return rollout
    return replace(
        rollout,
        desired_canaries=rollout.desired_canaries if before.unpromoted else 0,
        progress_by_ns=before.progress_by_ns,
        healthy_before=min(max(before.healthy, before.healthy_before), rollout.desired_total),
    )


def running_description(groups: dict[str, Rollout]) -> str:
    """In Nomad's words, which its web interface and deployment tools match on."""
    waiting = [each for each in groups.values() if each.unpromoted]
    if not waiting:
        return "Deployment is running"
    if all(each.auto_promote for each in waiting):
        return "Deployment is running pending automatic promotion"
    return "Deployment is running but requires manual promotion"


def advance(work: Workspace, deployment: Deployment, targets: Mapping[str, Targets]) -> Deployment:
    """Count afresh; then promote, finish or fail the deployment if that is due."""
    deployment = recount(work, deployment, targets)
    if deployment.status != "running":
        return deployment
    waiting = {name: each for name, each in deployment.groups.items() if each.unpromoted}
    if waiting and all(each.auto_promote and canaries_ready(each) for each in waiting.values()):
        deployment = recount(work, promote(work, deployment, waiting), targets)
    if all(_done(each) for each in deployment.groups.values()):
        work.update(work.versions, work.versions[deployment.job_index], stable=True)
        description = "Deployment completed successfully"
        return work.update(
            work.deployments, deployment, status="successful", description=description
        )
    for name, rollout in deployment.groups.items():
        if reason := _failure(work, deployment, name, rollout):
            return fail(work, deployment, reason)
    return deployment


def recount(work: Workspace, deployment: Deployment, targets: Mapping[str, Targets]) -> Deployment:
    if not deployment.active:
        return deployment
    if not any(each.total for each in targets.values()):
        targets = {name: each._replace(stuck=True) for name, each in targets.items()}
    groups = {name: _recount(work, deployment, name, each) for name, each in targets.items()}
    return work.update(work.deployments, deployment, groups=groups)


def next_deadline_ns(deployment: Deployment | None) -> int | None:
    if deployment is None or not deployment.active:
        return None
    return earliest(*(each.progress_by_ns for each in deployment.groups.values()))


def canaries_ready(rollout: Rollout) -> bool:
    return rollout.healthy_canaries >= rollout.desired_canaries


def promote(work: Workspace, deployment: Deployment, names: Iterable[str]) -> Deployment:
    """The groups' canaries become their slots' allocations; the old ones then give way."""
    promoted = {name: replace(deployment.groups[name], promoted=True) for name in names}
    for name in promoted:
        for allocation in work.canaries_of(deployment, name):
            work.update(work.allocations, allocation, canary=False)
    groups = deployment.groups | promoted
    running = deployment.status == "running"
    description = running_description(groups) if running else deployment.description
    return work.update(work.deployments, deployment, groups=groups, description=description)


def fail(work: Workspace, deployment: Deployment, reason: str) -> Deployment:
    """An auto-revert commits with the failure, so that no reader sees one without the other."""
    if any(each.auto_revert for each in deployment.groups.values()):
        failed, stable = work.versions[deployment.job_index], last_stable(work, deployment.job)
        if stable is None:
            reason += "; there is no stable version to revert to"
        elif (spec := rolled_back(failed, stable)) == failed.spec:
            reason += f"; not reverting, since stable version {stable.number} is the same job"
        else:
            add_version(work, spec, stable.source, reverts=True, automatic=True)
            reason += f" - rolling back to job version {stable.number}"
    return work.update(work.deployments, deployment, status="failed", description=reason)


def _done(rollout: Rollout) -> bool:
    return not (rollout.unpromoted or rollout.stuck) and rollout.healthy >= rollout.desired_total


def _count(work: Workspace, deployment: Deployment, name: str, targets: Targets) -> Rollout:
    """Those that ran before a change of counts are inherited, with their verdicts as they are."""
    old, version = deployment.groups[name], work.versions[deployment.job_index]
    earlier = work.versions_of_release(version) - {version.create_index} if version.recounts else ()
    # These two include allocations that have ended, which a collection may have forgotten.
    ever = {each: work.deployed[deployment.id, name, each] for each in _STATES}
    placed, unhealthy = sum(ever.values()), sum(map(ever.__getitem__, _UNHEALTHY))
    healthy: dict[Hashable, int] = {}
    canaries: set[Hashable] = set()
    for each, weight in targets.read().weighted():
        verdict, is_inherited = each.health.verdict, each.job_index in earlier and not each.canary
        if is_inherited:
            placed += weight * each.live
            unhealthy += weight * (verdict is False and is_part_of(work, each, deployment))
        elif each.deployment_id != deployment.id:
            continue
        is_judged = verdict and each.desired == "run" and each.observed.status in IN_SIGHT
        is_done = targets.may_finish and each.finished
        is_unwatched = is_inherited and each.serves and not each.watch_id
        is_sound = ((is_judged or is_done) and not each.staged_for) or is_unwatched
        if is_sound and (seat := targets.seat_of(each)) is not None:
            healthy[seat] = weight
            canaries.update([seat] if each.canary else ())
    canary_ids = old.canary_ids
    if old.unpromoted:
        # One that has ended on a node that no longer counts may be forgotten with that node.
        listed = (a for a in work.canaries_of(deployment, name) if a.live or targets.seat_of(a))
        canary_ids = tuple(sorted(each.id for each in listed))
    return replace(
        old,
        placed=max(old.placed, placed),
        desired_total=targets.total,
        stuck=targets.stuck,
        healthy=sum(healthy.values()),
        healthy_canaries=len(canaries),
        unhealthy=max(old.unhealthy, unhealthy),
        canary_ids=canary_ids,
    )


def _recount(work: Workspace, deployment: Deployment, name: str, targets: Targets) -> Rollout:
    old, new = deployment.groups[name], _count(work, deployment, name, targets)
    awaits_operator = deployment.status == "paused" or (new.unpromoted and canaries_ready(new))
    if awaits_operator or targets.held_up or _done(new) or not new.progress_deadline_ns:
        return replace(new, progress_by_ns=0)
    if new.healthy > max(old.healthy, old.healthy_before) or not old.progress_by_ns:
        return replace(new, progress_by_ns=work.now_ns + new.progress_deadline_ns)
    return new


def _failure(work: Workspace, deployment: Deployment, name: str, rollout: Rollout) -> str | None:
    terms = terms_of(work.versions[deployment.job_index].spec.meta)
    if not rollout.progress_deadline_ns and rollout.unhealthy:
        return f'Failed due to unhealthy {terms.allocation}s in {terms.group} "{name}"'
    if not 0 < rollout.progress_by_ns <= work.now_ns:
        return None
    reason = f'Failed due to progress deadline: {terms.group} "{name}" has {rollout.progress}'
    for evaluation in work.open_evaluations[deployment.job]:
        if shortfall := (evaluation.shortfalls or {}).get(name):
            return f"{reason}, and no node fits the rest ({shortfall.summary})"
    return reason
