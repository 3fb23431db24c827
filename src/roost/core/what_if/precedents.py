"""Which nodes' loss need not be played out, since it is sure to be absorbed.

Whether a job replaces a lost replica is for the scheduler to say, so that is learned from the
losses that were played out. What differs from one node to the next is which replicas compete for
room. So a loss is absorbed if each of its replicas has a precedent, and has room left wherever the
others land. Anything less certain is played out.
"""

from collections.abc import Collection, Hashable
from functools import cached_property

import numpy as np

from roost.core.place.demand import Demand
from roost.core.place.placer import Ask, Placer
from roost.core.place.usage import Counts
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.node import Node


class Precedents:
    """The workspace must be in the same state at every call."""

    def __init__(self, work: Workspace, waiting: Collection[str]) -> None:
        self._work, self._waiting = work, waiting
        self._recovered: set[Hashable] = set()
        self._steady: dict[str, bool] = {}
        self._places: dict[Hashable, int] = {}

    def learn(self, node: Node) -> None:
        """Its loss was played out, and left no further job waiting."""
        holders = self._work.holders_on_node[node.id]
        self._recovered.update(_kind(each) for each in holders if self._is_steady(each.job))

    def cover(self, node: Node) -> bool:
        holders = self._work.holders_on_node[node.id]
        known = all(_kind(each) in self._recovered for each in holders)
        return known and all(self._places_for(each) >= len(holders) for each in holders)

    def _is_steady(self, job: str) -> bool:
        """Then the replicas of each of its groups are alike."""
        if job not in self._steady:
            work, version = self._work, self._work.current_version(job)
            deployment = work.deployment_of(version) if version else None
            self._steady[job] = (
                job not in self._waiting
                and (deployment is None or deployment.status == "successful")
                and all(_is_ordinary(a) and work.is_current(a) for a in work.relevant[job])
            )
        return self._steady[job]

    def _places_for(self, replica: Allocation) -> int:
        """How many placements it takes at least, of any size, to leave no room for one like it."""
        if (kind := _kind(replica)) not in self._places:
            self._places[kind] = self._count_places(replica)
        return self._places[kind]

    def _count_places(self, replica: Allocation) -> int:
        work = self._work
        version = work.versions[replica.job_index]
        placer = Placer(work, version, replica.group)
        candidates = placer.candidates
        # A volume or an address is not found by room, and one placement may use up a property.
        has_rivals = placer.joining and self._waiting
        if placer.keeps_data or has_rivals or not all(e.is_per_node for e in candidates.distinct):
            return 0
        if version.spec.on_every_node:
            return len(work.allocations)  # It is not replaced.
        fits = placer.merits(Ask(replica.slot)) > -np.inf
        needed = candidates.need > 0
        spare = (candidates.free - candidates.need)[:, needed] // self._largest[needed]
        places = fits * (1 if candidates.distinct else 1 + spare.min(axis=1))
        return int(places.sum() - places.max())  # The lost node may be the roomiest.

    @cached_property
    def _largest(self) -> Counts:
        groups = (group for version in self._work.versions for group in version.spec.groups)
        largest: Counts = np.max([Demand.of(each).amounts for each in groups], axis=0)
        return largest


def _kind(replica: Allocation) -> Hashable:
    return replica.job_index, replica.group


def _is_ordinary(each: Allocation) -> bool:
    in_transit = each.canary or each.staged_for or each.is_leaving
    return each.current and (each.finished or (each.serves and not in_transit))
