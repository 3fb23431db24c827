"""Which of two allocations keeps a slot: after a promotion, or when a silent node returns."""

from roost.model.allocation import Allocation
from roost.model.job import Group


def standing(allocation: Allocation, group: Group, batch: bool) -> tuple[float, ...]:
    """The highest wins. An older version never beats a newer one that lives."""
    life = 2 if batch and allocation.finished else int(allocation.live)  # Done beats running.
    # Of two that are gone, one that was lost or stopped is owed a successor.
    owed = allocation.desired != "run"
    age = -allocation.create_index
    return life > 0, allocation.job_index, life, owed, _merit(allocation, group), age


def _merit(allocation: Allocation, group: Group) -> float:
    rule = group.disconnect.reconcile if group.disconnect else "best_score"
    if rule == "keep_original":
        return 0
    if rule == "keep_replacement":
        return allocation.create_index
    if allocation.observed.status != "running":
        return -float("inf")
    starts = [task.started_ns for task in (allocation.observed.tasks or {}).values()]
    return -max(starts, default=0) if rule == "longest_running" else allocation.score
