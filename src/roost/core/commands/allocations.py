"""Commands about allocations: an operator's, and the reports of nodes."""

from typing import Any

from roost.core import allocations, evaluations
from roost.core.workspace import Workspace
from roost.model.allocation import ENDED, Allocation
from roost.model.commands import NotFound, Receipt, ReportAllocations, StopAllocation
from roost.model.messages import AllocationReport
from roost.model.problem import quoted


def stop(work: Workspace, command: StopAllocation) -> Receipt:
    """It stays current, so its slot gets a successor."""
    allocation = work.allocations.get(command.id)
    if allocation is None:
        raise NotFound(f"allocation {quoted(command.id)} not found")
    skip = command.skip_shutdown_delay
    allocations.stop(work, allocation, "an operator stopped it", skip_shutdown_delay=skip)
    version = work.current_version(allocation.job) or work.versions[allocation.job_index]
    return Receipt(work.index, evaluations.request(work, version, "alloc-stop").id)


def report(work: Workspace, command: ReportAllocations) -> Receipt:
    """Reports may come twice or late, and may name allocations that are long forgotten."""
    for each in command.reports:
        allocation = work.allocations.get(each.id)
        if allocation and allocation.node_id == command.node_id:
            work.update(work.allocations, allocation, **_news(allocation, each, work.now_ns))
    return Receipt(work.index)


def _news(allocation: Allocation, report: AllocationReport, now_ns: int) -> dict[str, Any]:
    if allocation.ended:  # An end is final, but a lost one's tasks may yet tell how they fared.
        return {"tasks": report.tasks} if allocation.status == "lost" else {}
    news: dict[str, Any] = {"status": report.status, "tasks": report.tasks}
    if report.status in ENDED:
        news |= {"ended_ns": now_ns, "after": ()}
    if allocation.watch_id and allocation.healthy is None:
        if report.health and report.health.watch_id == allocation.watch_id:
            news |= {"healthy": report.health.healthy, "judged_ns": now_ns}
        elif report.status == "failed":
            news |= {"healthy": False, "judged_ns": now_ns}
    return news
