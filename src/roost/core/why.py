"""Why a job is not as it should be, in sentences.

The scheduler has said why it left things undone. This adds what is in the hands of nodes, the
deployment, and the nodes that are being avoided.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from roost.core import children, dependencies, failures
from roost.core.backups.schedules import schedules_of
from roost.core.network.conflicts import port_conflicts
from roost.core.network.reach import obstacles
from roost.core.place.explain import missing_flags
from roost.core.place.placer import Placer
from roost.core.routing.sites import troubles
from roost.core.status import rollback_cause
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.duration import format_roughly
from roost.model.problem import quoted
from roost.model.reasons import Explanation, Reason
from roost.model.record import MINUTE
from roost.model.registration import JobVersion, job_key, slot_name_for, split_job_key
from roost.model.stack import SERVICE_META

_LATELY_NS = 10 * MINUTE
_RESTART_STAGES = {
    "stopping": "it leaves traffic, and then its tasks stop",
    "starting": "its tasks have stopped, and it is not yet healthy again",
    "healthy": "it is healthy again, and must stay so before the next batch",
}


def explain(
    work: Workspace, version: JobVersion, waits: Iterable[Reason], error: str = ""
) -> Explanation:
    holders = [each for each in work.relevant[version.job] if not each.ended]
    reasons = [Reason(f"{error[0].upper()}{error[1:]}.")] if error else []
    reasons += [*_deployment(work, version), *waits, *_deadlocks(work, version)]
    reasons += [*_restarts(work, version), *_volume_moves(work, version)]
    vacated = (a for a in work.relevant[version.job] if a.current and a.ended and a.stop_reason)
    for each in sorted(
        (*holders, *vacated), key=lambda each: (each.group, each.slot, each.node_name)
    ):
        if text := _progress(work, each):
            reasons.append(_about(version, each, text))
    settled = not reasons
    awaits = () if settled else dependencies.awaited_jobs(work, version)
    # Worth knowing, though nothing waits because of them.
    notes = [*_rollback(work, version), *_crashes(work, version, holders)]
    notes += [*_failed_restart(work, version), *_avoided(work, version), *_absent(work, version)]
    notes += _backups(work, version)
    return Explanation(
        _headline(work, version),
        settled,
        (*_merged([*reasons, *notes]), *_troubles_of(work, version, awaits)),
        awaits,
        version.spec.meta.get(SERVICE_META, ""),
        (
            *port_conflicts(work, version.job),
            *obstacles(work, version.job),
            *troubles(work, version),
        ),
    )


def _about(version: JobVersion, allocation: Allocation, text: str) -> Reason:
    if version.spec.on_every_node:
        return Reason(text, allocation.group, node_ids=(allocation.node_id,))
    return Reason(text, allocation.group, (allocation.slot,))


def _headline(work: Workspace, version: JobVersion) -> str:
    spec = version.spec
    current = [each for each in work.relevant[version.job] if each.current]
    up = [each for each in current if each.live and each.observed.status == "running"]
    running = len(up) if spec.on_every_node else len({(each.group, each.slot) for each in up})
    done = sum(each.observed.status == "complete" and each.desired == "run" for each in current)
    if spec.stop:
        return f"{spec.id} is stopped."
    if spec.is_parent:
        return _parent_headline(work, version)
    wanted = "" if spec.on_every_node else f" of {sum(group.count for group in spec.groups)}"
    if done and done == len(current):
        return f"{spec.id}, version {version.number}: {done}{wanted} complete."
    older = sum(not work.is_current(each) for each in up)
    more = f" ({older} on an older version)" if older else ""
    more += f", {done} complete" if done else ""
    return f"{spec.id}, version {version.number}: {running}{wanted} running{more}."


def _parent_headline(work: Workspace, version: JobVersion) -> str:
    spec, schedule = version.spec, version.spec.schedule
    busy = sum(each.status != "dead" for each in work.children[version.job])
    if spec.awaits_dispatch:
        return f"{spec.id} runs when it is dispatched; {busy} under way."
    due_ns = children.next_run_ns(schedule, work.now_ns) if schedule else None
    when = f"runs next in {format_roughly(due_ns - work.now_ns)}" if due_ns else "is not due again"
    return f"{spec.id} {when}; {busy} under way."


def _deployment(work: Workspace, version: JobVersion) -> Iterator[Reason]:
    deployment = work.deployment_of(version)
    if deployment is None or deployment.status in ("successful", "cancelled"):
        return
    name = f"Deployment {deployment.id[:8]}"
    if deployment.status != "running":
        paused = deployment.status == "paused"
        yield Reason(f"{name} is paused." if paused else f"{name}: {deployment.description}.")
        return
    for group, rollout in deployment.groups.items():
        if rollout.progress_by_ns:
            left = format_roughly(rollout.progress_by_ns - work.now_ns)
            yield Reason(
                f"{name} has {rollout.progress}, and fails in {left} if that stays so.", group
            )
        elif rollout.unpromoted and not rollout.auto_promote:
            yield Reason(f"{name} has {rollout.progress}, and awaits promotion.", group)


def _restarts(work: Workspace, version: JobVersion) -> Iterator[Reason]:
    for each in work.restarts_of_job[version.job]:
        if error := work.error_of("restarts", each.id):
            yield Reason(f"A restart is stuck: {error}.", each.spec.group)
        elif each.status == "running":
            to_go = len(each.batch) + each.remaining
            text = f"A restart is under way: {each.restarted} done, {to_go} to go."
            waits = f" It waits its turn: {each.reason}." if each.reason else ""
            yield Reason(text + waits, each.spec.group)


def _volume_moves(work: Workspace, version: JobVersion) -> Iterator[Reason]:
    """Those under way, and those that a drain has given up."""
    replicas = work.relevant[version.job] if work.volume_moves else ()
    for id in sorted({lease.volume_id for each in replicas for lease in each.volumes}):
        move = max(work.moves_of_volume[id], key=lambda each: each.create_index, default=None)
        if move is None or not (volume := work.volumes.get(id)):
            continue
        name, node = quoted(volume.spec.name), work.nodes.get(volume.node_id)
        if reason := work.error_of("volume moves", move.id) or move.reason:
            reason = f": {reason}"
        if move.active:
            target = work.node_name(move.to_node_id)
            yield Reason(f"The volume {name} is moving to {target} ({move.stage}{reason}).")
        elif move.stage != "done" and node and node.is_evacuating:
            yield Reason(f"The volume {name} did not move{reason}.")


def _backups(work: Workspace, version: JobVersion) -> Iterator[Reason]:
    for schedule in schedules_of(work, version):
        if trouble := schedule.trouble(work, work.now_ns):
            yield Reason(f"Its backups need attention: {trouble}.", schedule.scope.part)


def _failed_restart(work: Workspace, version: JobVersion) -> Iterator[Reason]:
    restarts = work.restarts_of_job[version.job]
    latest = max(restarts, key=lambda each: each.create_index, default=None)
    if latest and latest.status == "failed":
        yield Reason(f"The last restart failed: {latest.reason}.", latest.spec.group)


def _deadlocks(work: Workspace, version: JobVersion) -> Iterator[Reason]:
    for group in () if version.spec.stop else version.spec.groups:
        if jobs := dependencies.circle(work, version, group):
            *others, last = map(quoted, jobs)
            names = f"{', '.join(others)} and {last}"
            yield Reason(f"Jobs {names} wait for each other; remove a depends_on.", group.name)


def _troubles_of(work: Workspace, waiter: JobVersion, awaits: Iterable[str]) -> Iterator[Reason]:
    """Kept apart, so that whoever shows several jobs can tell each cause once."""
    for job_id in (each for each in awaits if each != waiter.spec.id):
        own = work.relevant[job_key(waiter.spec.namespace, job_id)]
        lagging = (
            a for a in own if a.current and not (a.finished or (a.serves and a.observed.passing))
        )
        if ailing := next((each for each in lagging if each.failure_summary), None):
            text = (
                f"Job {quoted(job_id)} had trouble on {ailing.node_name}{ailing.failure_summary}."
            )
            yield Reason(text, about=job_id)


def _progress(work: Workspace, allocation: Allocation) -> str:
    node = allocation.node_name
    if allocation.ended:
        return f"It left {node}, since {allocation.stop_reason}."
    if allocation.withdrawn_index:
        return f"Leaving the balancer on every node before it is signalled on {node}."
    if allocation.desired != "run":
        return f"Stopping on {node}, since {allocation.stop_reason}."
    if allocation.restart and allocation.restart.active:
        return f"Being restarted on {node}: {_RESTART_STAGES[allocation.restart.stage]}."
    if allocation.awaits_volumes:
        unmade = (work.volumes[each.volume_id] for each in allocation.volumes if not each.path)
        return f"Waiting for {node} to make the volume {quoted(next(unmade).spec.name)}."
    if not allocation.after and (disk := work.disks.get(allocation.awaited_disk)):
        return f"Waiting on {node} for its sticky disk to come from {work.node_name(disk.node_id)}."
    if allocation.fetches_first:
        if allocation.observed.has_images:
            return f"Its successor has its images on {node}."
        note = f" ({note})" if (note := _last_note(allocation)) else ""
        return f"It runs on while {node} fetches its successor's images{note}."
    if allocation.after:
        holder = work.allocations[allocation.after[0]]
        name = slot_name_for(allocation.job, holder.job, holder.group, holder.slot)
        if split_job_key(holder.job)[0] == split_job_key(allocation.job)[0]:
            name += f" ({holder.id[:8]})"
        return f"Starts on {node} once {name} has ended on {holder.node_name}."
    if allocation.staged_for:
        return f"It runs on until its successor on {node} is healthy{allocation.failure_summary}."
    if allocation.observed.status == "pending":
        if note := _last_note(allocation):
            return f"Being prepared on {node} ({note})."
        if any(task.restarts for task in (allocation.observed.tasks or {}).values()):
            return f"Waiting to restart on {node}{allocation.failure_summary}."
        return f"Placed on {node}, which has yet to start it."
    if allocation.observed.status == "running" and not allocation.serves:
        if allocation.health.verdict is False:
            return f"Running on {node}, but unhealthy{allocation.failure_summary}."
        return f"Running on {node}, and not yet judged healthy."
    if (
        allocation.observed.status == "running"
        and allocation.health.verdict
        and not allocation.observed.passing
    ):
        return f"Running on {node}, but no longer healthy: a check fails, or a task is down."
    balanced = allocation.service_keys or allocation.published
    if balanced and allocation.observed.status == "running" and not allocation.observed.ready:
        until = "until it listens and its checks pass"
        if any(each.aliases for each in allocation.attachments):
            return f"Running on {node}; {until}, its aliases prefer any replica that is ready."
        return f"Running on {node}, and sent no connections {until}."
    return ""


def _last_note(allocation: Allocation) -> str:
    """What a task that has yet to start is busy with, such as a template that lacks its data."""
    for name, task in (allocation.observed.tasks or {}).items():
        if task.events and task.events[-1].type in ("Template", "Downloading Artifacts", "Driver"):
            return f'task "{name}": {task.events[-1].message}'
    return ""


def _rollback(work: Workspace, version: JobVersion) -> Iterator[Reason]:
    """What runs well may not be what was last submitted."""
    if cause := rollback_cause(work, version):
        yield Reason(f"Version {cause.job_version} was rolled back: {cause.description}.")


def _crashes(work: Workspace, version: JobVersion, holders: list[Allocation]) -> Iterator[Reason]:
    """A task that keeps crashing is running whenever one looks."""
    for each in holders:
        tasks = (each.observed.tasks or {}).values()
        lately = any(t.failures and t.last_restart_ns > work.now_ns - _LATELY_NS for t in tasks)
        if lately and each.live and each.observed.status == "running":
            count = sum(task.restarts for task in tasks)
            times = "once" if count == 1 else f"{count} times"
            text = f"It has restarted {times} on {each.node_name}{each.failure_summary}."
            yield _about(version, each, text)


def _avoided(work: Workspace, version: JobVersion) -> Iterator[Reason]:
    for group in version.spec.groups:
        for node_id, until_ns in sorted(failures.avoided(work, version, group.name).items()):
            if node := work.nodes.get(node_id):
                yield Reason(
                    f"Node {node.name} is avoided for {format_roughly(until_ns - work.now_ns)} "
                    "more, or until the tasks change, since they keep failing there.",
                    group.name,
                )


def _absent(work: Workspace, version: JobVersion) -> Iterator[Reason]:
    """The nodes that a job for every node is not on, though it is settled without them."""
    if not version.spec.on_every_node or version.spec.stop or version.spec.is_parent:
        return
    for group in version.spec.groups:
        placer = Placer(work, version, group.name)
        present = {
            a.node_id for a in work.relevant[version.job] if a.current and a.group == group.name
        }
        flags = missing_flags(placer.candidates)
        for node in work.nodes:
            if node.id in present or placer.admits(node.id):
                continue
            if node.id in flags:
                text = f"Not placed until the node is started with {flags[node.id]}."
            elif node.takes_work:
                text = "Not meant to run there: its rules exclude the node."
            else:
                text = f"Not placed while the node is {node.unavailability}."
            yield Reason(text, group.name, node_ids=(node.id,))


def _merged(reasons: Iterable[Reason]) -> tuple[Reason, ...]:
    """One for each sentence, with all the slots that it is true of."""
    slots: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
    nodes: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for each in reasons:
        slots[each.text, each.group].update(each.slots)
        nodes[each.text, each.group].update(each.node_ids)
    return tuple(
        Reason(*key, tuple(sorted(slots[key])), tuple(sorted(nodes[key]))) for key in slots
    )
