"""Which of two allocations keeps a slot: after a promotion, or when a silent node returns."""

from roost.model.allocation import Allocation
from roost.model.job import Group


def standing(allocation: Allocation, group: Group, batch: bool) -> tuple[float, ...]:
    """The highest wins. An older version never beats a newer one that lives."""
    if batch and allocation.observed.status == "complete" and allocation.desired == "run":
        life = 2  # The work is done.
    else:
        life = 1 if allocation.live else 0
    # Of two that are gone, one that was lost or stopped is owed a successor.
    owed = allocation.desired != "run"
    age = -allocation.create_index
    return life > 0, allocation.job_index, life, owed, _merit(allocation, group), age


def _merit(allocation: Allocation, group: Group) -> float:
    match group.disconnect.reconcile if group.disconnect else "best_score":
        case "keep_original":
            return 0
        case "keep_replacement":
            return allocation.create_index
        case "longest_running":
            starts = [task.started_ns for task in (allocation.observed.tasks or {}).values()]
            return (
                -max(starts, default=0)
                if allocation.observed.status == "running"
                else -float("inf")
            )
        case _:
            return allocation.score if allocation.observed.status == "running" else -float("inf")
