"""Commands about allocations: an operator's, and the reports of nodes."""

from collections import defaultdict
from typing import Any

from msgspec.structs import replace

from roost.core import allocations, evaluations, failures, images
from roost.core.commands import volumes
from roost.core.volumes import note_use
from roost.core.workspace import Workspace
from roost.model.allocation import ENDED, Allocation
from roost.model.commands import (
    CallOffMoves,
    Conflict,
    MoveAllocations,
    NotFound,
    Receipt,
    ReportAllocations,
    StopAllocation,
)
from roost.model.messages import AllocationReport
from roost.model.problem import quoted
from roost.model.task_state import count_failures


def stop(work: Workspace, command: StopAllocation) -> Receipt:
    """It stays current, so its slot gets a successor."""
    allocation = work.allocations.get(command.id)
    if allocation is None:
        raise NotFound(f"allocation {quoted(command.id)} not found")
    skip = command.skip_shutdown_delay
    allocations.stop(work, allocation, "an operator stopped it", skip_shutdown_delay=skip)
    # The operator vouches for what the node cannot say.
    if allocation.observed.status == "unknown":
        allocations.lose(work, allocation, "an operator stopped it")
    version = work.current_version(allocation.job) or work.versions[allocation.job_index]
    return Receipt(work.index, evaluations.request(work, version, "alloc-stop").id)


def move(work: Workspace, command: MoveAllocations) -> Receipt:
    """Each job's pass begins the moves in turn, or drops those that can no longer be made."""
    asked = [(work.allocations.get(id), each) for id, each in command.moves.items()]
    found = [(replica, each) for replica, each in asked if replica and not replica.is_leaving]
    if len(found) < len(asked) or any(r.move and r.move.begun and not r.live for r, _ in found):
        raise Conflict("the cluster changed while the moves were worked out; ask for them again")
    followers: defaultdict[str, set[str]] = defaultdict(set)
    for replica, each in found:
        if each.round:
            followers[each.node_id].add(replica.job)
    for replica, each in found:
        jobs = tuple(sorted(followers[replica.node_id]))
        stored = replace(each, asked_index=work.index, followers=jobs)
        work.update(work.allocations, replica, move=stored)
    return Receipt(work.index)


def call_off(work: Workspace, command: CallOffMoves) -> Receipt:
    """Moves that have begun go on."""
    for job in sorted(command.jobs):
        for each in [each for each in work.relevant[job] if each.waits_to_move]:
            reason = "an operator called it off"
            allocations.amend_move(work, each, dropped=reason, called_off_index=work.index)
    return Receipt(work.index)


def report(work: Workspace, command: ReportAllocations) -> Receipt:
    """Reports may come twice or late, and may name allocations that are long forgotten."""
    for each in command.reports:
        allocation = work.allocations.get(each.id)
        if allocation and allocation.node_id == command.node_id:
            _hear(work, allocation, each)
            note_use(work, work.allocations[each.id])
            images.note_first_pull(work, work.allocations[each.id])
    for volume in command.volumes:
        volumes.hear(work, command.node_id, volume)
    return Receipt(work.index)


def _hear(work: Workspace, allocation: Allocation, report: AllocationReport) -> None:
    new_failures = count_failures(report.tasks) - count_failures(allocation.observed.tasks)
    if new_failures < 0 and report.status not in ENDED:
        return  # It is older than one that was heard already.
    if allocation.ended:  # An end is final, but a lost one's tasks may yet tell how they fared.
        if allocation.observed.status == "lost":
            allocations.observe(work, allocation, tasks=report.tasks)
            if report.status in ENDED:
                allocations.end(work, allocation, "lost")
        return
    if new_failures > 0 and allocation.desired == "run":
        failures.note(work, allocation, new_failures)
    if report.obeyed:  # News only to a server that was restored from before it gave the order.
        allocations.stop(work, allocation, "it was stopped before a restore")
    if report.status == "lost":
        allocations.stop(work, allocation, "its node stopped it, having lost the server")
    news = _news(allocation, report, work.now_ns)
    if report.status in ENDED:
        allocations.end(work, work.allocations[allocation.id], report.status, **news)
        return
    if report.withdrawal not in (0, allocation.withdrawal):
        news |= {"withdrawal": report.withdrawal} | allocations.withdrawal(work, allocation)
    work.update(work.allocations, allocation, **news)


def _news(allocation: Allocation, report: AllocationReport, now_ns: int) -> dict[str, Any]:
    listened = report.ready and not report.presumed_ready
    is_balanced = bool(allocation.service_keys or allocation.published)
    observed = replace(
        allocation.observed,
        status=report.status,
        tasks=report.tasks,
        services=report.services,
        has_images=report.has_images,
        passing=report.passing,
        ready=report.ready,
        was_ready=allocation.observed.was_ready or (listened and is_balanced),
    )
    news: dict[str, Any] = {"observed": observed}
    restart = allocation.restart
    if restart and restart.stage == "stopping" and report.restarted == restart.restart_id:
        news["restart"] = replace(restart, stage="starting", since_ns=now_ns)
    if allocation.watch_id and allocation.health.verdict is None:
        if report.health and report.health.watch_id == allocation.watch_id:
            news["health"] = allocation.health.judged(report.health.healthy, now_ns)
        elif report.status == "failed":
            news["health"] = allocation.health.judged(False, now_ns)
    return news
