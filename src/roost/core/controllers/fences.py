"""Putting up fences, and freeing the addresses behind them. One key stands for the overlay."""

from collections.abc import Iterable

from roost.core.controllers.base import Changes, SimpleController
from roost.core.network import fences, pools
from roost.core.workspace import Workspace
from roost.model.network import Lease

OVERLAY = "overlay"


class Fences(SimpleController):
    name = "fences"

    def keys(self) -> Iterable[str]:
        return [OVERLAY]

    def woken_by(self, changes: Changes) -> Iterable[str]:
        work, leases = self.work, changes[self.work.leases]
        blocked = (new for _, new in changes[work.evaluations] if new and new.status == "blocked")
        is_due = (
            changes[work.peers]
            or (changes[work.nodes] and work.peers)
            or any(new and _presses(work, new) for _, new in leases)
            or any(old and old.state == "quarantined" for old, _ in leases)
            or any(each.networks for e in blocked for each in (e.shortfalls or {}).values())
        )
        return [OVERLAY] if is_due else []

    def settle(self, key: str) -> int | None:
        return fences.settle(self.work)


def _presses(work: Workspace, lease: Lease) -> bool:
    """Whether it begins a quarantine, or leaves its pool with nothing else to give."""
    if lease.state == "quarantined":
        return True
    return work.lease_counts[lease.pool, "quarantined"] > 0 and not pools.free_count(
        work, lease.pool
    )
