"""Rolling restarts: a job's tasks start again where they are, a batch of allocations at a time.

    stopping ─► starting ─► healthy ─► done
        └───────────┴──────────┴─────► failed

An allocation that is "stopping" has the order in its assignment. Its node takes it out of traffic,
stops its tasks and reports that, which makes it "starting". It is out of service until it is done
or has failed, so updates and drains count it, and a batch counts what they have taken out.

A restart that fails or is cancelled begins no further batch, but sees the one in hand through.
An allocation that something else stops meanwhile is "skipped".
"""

from collections.abc import Iterable, Iterator
from operator import attrgetter

from msgspec.structs import replace

from roost.core.agenda import earliest
from roost.core.controllers.base import Changes, SimpleController
from roost.core.disruption import Disruption
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.duration import format_duration
from roost.model.job import UpdateStrategy
from roost.model.record import HOUR
from roost.model.registration import slot_name
from roost.model.restart import Restart, RestartProgress

KEPT_NS = HOUR  # After its end.


class Restarts(SimpleController):
    name = "restarts"

    def keys(self) -> Iterable[str]:
        return [each.id for each in self.work.restarts]

    def woken_by(self, changes: Changes) -> Iterable[str]:
        work = self.work
        if not work.restarts or changes[work.nodes]:
            return self.keys()
        jobs = {each.job for each in changes.rows(work.allocations)}
        jobs.update(each.job for each in changes.rows(work.jobs))
        jobs.update(each.job for each in changes.rows(work.restarts))
        return [each.id for job in sorted(jobs) for each in work.restarts_of_job[job]]

    def settle(self, key: str) -> int | None:
        work = self.work
        restart = work.restarts.get(key)
        if restart is None:
            return None
        version = work.current_version(restart.job)
        if version is None or version.spec.stop:
            end(work, restart, "cancelled", "the job was stopped")
        if restart.batch:
            return earliest(*(_follow(work, work.restarts[key], id) for id in restart.batch))
        if work.restarts[key].status == "running":
            return _begin_batch(work, restart)
        if version and (until_ns := work.restarts[key].modify_ns + KEPT_NS) > work.now_ns:
            return until_ns
        work.delete(work.restarts, restart)
        return None


def due(work: Workspace, restart: Restart) -> list[Allocation]:
    """Those that it has yet to reach. One that was placed since it began is new enough."""
    spec = restart.spec
    return [
        each
        for each in work.relevant[restart.job]
        if each.live
        and each.create_index < restart.create_index
        and spec.group in ("", each.group)
        and not (each.restart and each.restart.restart_id == restart.id)
        and any(
            task.state == "running" and spec.task in ("", name)
            for name, task in (each.observed.tasks or {}).items()
        )
    ]


def end(work: Workspace, restart: Restart, status: str, reason: str = "") -> None:
    """The first end stands."""
    if work.restarts[restart.id].status == "running":
        work.update(work.restarts, restart, status=status, reason=reason)


def forget_all(work: Workspace) -> None:
    """For a what-if question. A restart moves nothing, and would only hold a drain up."""
    for restart in list(work.restarts):
        for each in filter(None, map(work.allocations.get, restart.batch)):
            work.update(work.allocations, each, restart=None)
        work.delete(work.restarts, restart)


def _begin_batch(work: Workspace, restart: Restart) -> int | None:
    left = due(work, restart)
    reachable = [each for each in left if not _obstacle(work, each)]
    if not reachable:
        end(work, restart, "failed" if left else "successful", _passed_over(work, left))
        return None
    # Those that serve nothing go first, so that the others carry the traffic meanwhile.
    reachable.sort(key=lambda a: (a.serves and a.is_up, a.group, a.slot, a.node_name))
    out = {group: _disruption(work, restart, group) for group in {a.group for a in reachable}}
    batch: list[Allocation] = []
    for each in reachable:
        limit = _limit(work, restart, each)
        if len(batch) < restart.spec.batch_size and out[each.group].allows(each, limit):
            out[each.group].add(each)
            batch.append(each)
    if not batch:
        return _wait_for_turn(work, restart, reachable, len(out[reachable[0].group]))
    progress = RestartProgress(restart.id, restart.spec.task, since_ns=work.now_ns)
    for each in batch:
        work.update(work.allocations, each, restart=progress)
    ids, remaining = tuple(each.id for each in batch), len(reachable) - len(batch)
    work.update(work.restarts, restart, batch=ids, remaining=remaining, reason="")
    return None


def _wait_for_turn(work: Workspace, restart: Restart, left: list[Allocation], out: int) -> int:
    """It gives up if nothing changes for as long as a deployment may make no progress."""
    first = left[0]
    reason = (
        f'group "{first.group}" has {out} out of service, and its limit is '
        f"{_limit(work, restart, first)}; a --batch-size of {out + 1} would go on"
    )
    restart = work.update(work.restarts, restart, reason=reason, remaining=len(left))
    policy = _policy(work, first)
    patience_ns = max(policy.progress_deadline_ns, policy.healthy_deadline_ns)
    if restart.modify_ns + patience_ns <= work.now_ns:
        end(work, restart, "failed", f"after {format_duration(patience_ns)}, {reason}")
    return restart.modify_ns + patience_ns


def _disruption(work: Workspace, restart: Restart, group: str) -> Disruption:
    job = work.versions[work.jobs[restart.job].job_index].spec

    def counts(each: Allocation) -> bool:
        # A deployment's verdict is never taken back, but this restart has a later one.
        is_mended = each.restart and each.restart.restart_id == restart.id and each.is_up
        if not each.current or each.group != group or each.finished:
            return False
        if job.on_every_node and not ((node := work.nodes.get(each.node_id)) and node.takes_work):
            return False
        return not (is_mended and each.health.verdict is False)

    seat_of = attrgetter("node_id" if job.on_every_node else "slot")
    return Disruption(filter(counts, work.relevant[restart.job]), seat_of)


def _limit(work: Workspace, restart: Restart, allocation: Allocation) -> int | None:
    if work.versions[allocation.job_index].spec.type in ("batch", "sysbatch"):
        return None
    return max(restart.spec.batch_size, _policy(work, allocation).max_parallel)


def _policy(work: Workspace, allocation: Allocation) -> UpdateStrategy:
    return work.group_of(allocation).update or UpdateStrategy()


def _obstacle(work: Workspace, allocation: Allocation) -> str:
    """Why its node would not act on the order."""
    node = work.nodes.get(allocation.node_id)
    if node is None or node.status != "ready":
        return "is on a silent node"
    if not node.fingerprint.rolling_restarts:
        return "is on a node whose Roost is too old; upgrade that, or use `roost alloc restart`"
    return ""


def _passed_over(work: Workspace, left: list[Allocation]) -> str:
    if not left:
        return ""
    first = min(left, key=attrgetter("group", "slot", "node_name"))
    count = "1 allocation is" if len(left) == 1 else f"{len(left)} allocations are"
    return f"{count} not restarted: {_name(first)} {_obstacle(work, first)}"


def _follow(work: Workspace, restart: Restart, allocation_id: str) -> int | None:
    """Moves one of the batch on. Returns when its stage will be over."""
    allocation = work.allocations.get(allocation_id)
    progress = allocation.restart if allocation else None
    if not (allocation and progress and progress.restart_id == restart.id):
        _leave_batch(work, restart, allocation_id)  # It is forgotten, or a later restart has it.
        return None
    until_ns = _stage_ends_ns(work, restart, allocation, progress)
    is_late = until_ns is not None and until_ns <= work.now_ns
    if trouble := next(_troubles(work, allocation, progress, is_late), ""):
        reason = f"allocation {_name(allocation)} {trouble}; no more are restarted"
        end(work, restart, "failed", reason + allocation.failure_summary)
        progress = replace(progress, stage="failed")
    elif allocation.desired != "run":
        progress = replace(progress, stage="skipped")  # It has a successor, or needs none.
    elif allocation.finished or (progress.stage == "healthy" and is_late):
        progress = replace(progress, stage="done")
        work.update(work.restarts, restart, restarted=restart.restarted + 1)
    elif progress.stage == "starting" and allocation.is_up:
        restarts = _task_restarts(allocation)
        progress = replace(progress, stage="healthy", since_ns=work.now_ns, task_restarts=restarts)
    work.update(work.allocations, allocation, restart=progress)
    if not progress.active:
        _leave_batch(work, restart, allocation_id)
    return until_ns


def _leave_batch(work: Workspace, restart: Restart, allocation_id: str) -> None:
    others = tuple(each for each in restart.batch if each != allocation_id)
    work.update(work.restarts, restart, batch=others)


def _stage_ends_ns(
    work: Workspace, restart: Restart, allocation: Allocation, progress: RestartProgress
) -> int | None:
    policy = _policy(work, allocation)
    if progress.stage == "stopping":
        return None  # Its node bounds that, by the shutdown_delay and the kill_timeout.
    if progress.stage == "starting":
        return progress.since_ns + policy.healthy_deadline_ns
    if restart.status != "running" or not restart.remaining:
        return progress.since_ns  # No batch follows.
    return progress.since_ns + (restart.spec.batch_wait_ns or policy.min_healthy_time_ns)


def _troubles(
    work: Workspace, allocation: Allocation, progress: RestartProgress, is_late: bool
) -> Iterator[str]:
    if allocation.observed.status in ("failed", "lost"):
        yield f"is {allocation.observed.status}"
    if not allocation.live:
        return
    if obstacle := _obstacle(work, allocation):
        yield obstacle
    if progress.stage == "starting" and is_late and not allocation.is_up:
        deadline = format_duration(_policy(work, allocation).healthy_deadline_ns)
        yield f"is not healthy after {deadline}"
    has_crashed = _task_restarts(allocation) != progress.task_restarts
    if progress.stage == "healthy" and (has_crashed or not allocation.is_up):
        yield "did not stay healthy"


def _task_restarts(allocation: Allocation) -> int:
    return sum(each.restarts for each in (allocation.observed.tasks or {}).values())


def _name(allocation: Allocation) -> str:
    name = slot_name(allocation.job, allocation.group, allocation.slot)
    return f"{allocation.id[:8]} ({name} on {allocation.node_name})"
