"""Successors that are made ready while the allocation that they are to replace still runs.

A *staged replacement* has its node, ports and addresses, but not yet the slot. To fetch first, it
waits on the old one's room, as any successor does, and its node pulls its images. To start first,
it runs in room of its own until it is healthy. If it fails, the old one has never noticed.
"""

from collections.abc import Iterable, Iterator

from roost.core.reconcile.intent import Staging, Stop
from roost.model.allocation import Allocation
from roost.model.job import Group
from roost.model.registration import JobVersion
from roost.state.tables import Tables


class StagedReplacements:
    """One group's replacements. Any that a pass does not keep is called off."""

    def __init__(
        self, state: Tables, version: JobVersion, group: Group, replacements: list[Allocation]
    ) -> None:
        self.all = replacements
        self._version, self._group = version, group
        self._usable = {a.staged_for: a for a in replacements if _is_usable(state, version, a)}
        self._kept: dict[str, Allocation] = {}

    def kind_for(self, old: Allocation) -> Staging:
        version, group = self._version, self._group
        if old.observed.status != "running":
            return ""  # There is no service to keep up.
        update = version.update_of(group)
        overlaps = update and update.order == "start-first"
        if overlaps and not group.why_no_overlap(version.spec.on_every_node):
            return "start-first"
        return "fetch-first" if group.runs_images else ""

    def of(self, old: Allocation) -> Allocation | None:
        return self._usable.get(old.id)

    def keep(self, replacement: Allocation) -> None:
        self._kept[replacement.id] = replacement

    @property
    def canaries(self) -> int:
        """How many of those kept so far are on trial."""
        return sum(each.canary for each in self._kept.values())

    @property
    def kept(self) -> Iterable[Allocation]:
        return self._kept.values()

    def left_over(self) -> Iterator[Stop]:
        for each in self.all:
            if each.id not in self._kept:
                change = "update" if each.deployment_id or not each.migrant else "move"
                yield Stop(each, f"the {change} that it was placed for was called off")


def is_prepared(replacement: Allocation, may_finish: bool) -> bool:
    """Whether the old one can go."""
    if replacement.fetches_first:
        # Guards against: an old allocation stops before the new image is there
        return replacement.observed.has_images and not replacement.awaits_volumes
    connectable = replacement.observed.ready or not replacement.succeeds_ready
    return (replacement.serves and connectable) or (may_finish and replacement.finished)


def _is_usable(state: Tables, version: JobVersion, replacement: Allocation) -> bool:
    """One that has failed is, as the memory of the attempts so far."""
    own = state.versions[replacement.job_index]
    # A scale, or a retry of the same job, must not cut a slow start short.
    goes_on = own.release == version.release or (replacement.live and own.spec == version.spec)
    if not (own is version or (goes_on and not replacement.canary)) or replacement.desired != "run":
        return False
    if replacement.ended:
        return True
    return replacement.observed.status != "unknown" and not state.nodes[replacement.node_id].drain
