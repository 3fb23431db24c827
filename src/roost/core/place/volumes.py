"""Which volumes a slot may use.

A sticky request that has a claim accepts that one volume, or waits; it never takes a namesake. Any
other request takes a volume by name, but never writes to one that another slot has claimed, unless
both declare it shared. Only `claim_volumes` writes.
"""

from collections.abc import Iterator, Sequence
from typing import Literal

from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.job import Group, VolumeRequest
from roost.model.problem import quoted
from roost.model.registration import JobVersion, slot_name
from roost.model.volume import Claim, Volume, VolumeLease

_OBJECTIONS_NAMED = 3


def keeps_to_itself(request: VolumeRequest) -> bool:
    return request.sticky and not _shares(request)


def claim_volumes(work: Workspace, group: Group, allocation: Allocation) -> None:
    """Give each sticky request that has no claim yet the volume that it was placed with."""
    for lease in allocation.volumes:
        request = group.volumes[lease.request]
        if request.sticky and not _claim(work, allocation.job, group, allocation.slot, request):
            claim = Claim(
                id=work.new_id(),
                job=allocation.job,
                group=group.name,
                slot=allocation.slot,
                request=request.name,
                source=request.source,
                volume_id=lease.volume_id,
                shared=_shares(request),
                allocation_id=allocation.id,
                **work.birth(),
            )
            work.put(work.claims, claim)


class Volumes:
    """The volume requests of one group. `leaving` are the slot's allocations that give way."""

    def __init__(self, work: Workspace, version: JobVersion, group: Group) -> None:
        self._work = work
        self._job = version.job
        self._namespace = version.spec.namespace
        self._group = group
        self._requests = [group.volumes[name] for name in sorted(group.volumes)]
        self._per_alloc = any(each.per_alloc for each in self._requests)

    def is_particular(self, slot: int) -> bool:
        """Whether the slot asks for other volumes than a new slot would."""
        claims = self._work.claims_of_slot[self._job, self._group.name, slot]
        return self._per_alloc or bool(claims)

    def exist_on(self, node_id: str) -> bool:
        return all(any(self._candidates(each, 0, node_id)) for each in self._requests)

    def nodes(self, slot: int, leaving: Sequence[Allocation]) -> list[str]:
        """The nodes on which every request can be met."""
        fewest = min((list(self._candidates(each, slot)) for each in self._requests), key=len)
        node_ids = dict.fromkeys(volume.node_id for volume in fewest)
        return [each for each in node_ids if self.leases(slot, leaving, each)]

    def leases(
        self, slot: int, leaving: Sequence[Allocation], node_id: str
    ) -> tuple[VolumeLease, ...]:
        """One for each request, or none at all."""
        leases = []
        for request in self._requests:
            found = self._candidates(request, slot, node_id)
            volume = next(
                (v for v in found if not self._objection(request, v, slot, leaving)), None
            )
            if volume is None:
                return ()
            leases.append(VolumeLease(request.name, volume.id, volume.path, _access(request)))
        return tuple(leases)

    def explain(self, slot: int, leaving: Sequence[Allocation]) -> Iterator[str]:
        for request in self._requests:
            found = list(self._candidates(request, slot))
            objections = [self._objection(request, each, slot, leaving) for each in found]
            described = [self._describe(each) for each in found]
            claim = _claim(self._work, self._job, self._group, slot, request)
            if request.sticky and claim:
                problem = objections[0] or self._node_trouble(found[0], claim)
                which = f", which {problem}" if problem else ""
                name = slot_name(self._job, self._group.name, slot)
                yield f"{name} runs only beside its own volume, {described[0]}{which}."
            elif not found:
                yield f"No node has a volume named {quoted(_source(request, slot))}."
            else:
                refused = [(d, o) for d, o in zip(described, objections, strict=True) if o]
                yield from (f"The volume {d} {o}." for d, o in refused[:_OBJECTIONS_NAMED])

    def _candidates(self, request: VolumeRequest, slot: int, node_id: str = "") -> Iterator[Volume]:
        work = self._work
        if request.sticky and (claim := _claim(work, self._job, self._group, slot, request)):
            if node_id in ("", work.volumes[claim.volume_id].node_id):
                yield work.volumes[claim.volume_id]
            return
        source = _source(request, slot)
        found = work.volumes_on_node[node_id] if node_id else work.volumes_named[source]
        for volume in sorted(found, key=lambda each: each.create_index):
            visible = volume.spec.namespace in ("", self._namespace)
            if visible and volume.spec.name == source and volume.state != "deleting":
                yield volume

    def _objection(
        self, request: VolumeRequest, volume: Volume, slot: int, leaving: Sequence[Allocation]
    ) -> str:
        """Completes "The volume ...", or is empty."""
        modes, mode = volume.spec.access_modes, request.access_mode or "single-node-writer"
        if volume.state == "pending" and not self._work.nodes.get(volume.node_id):
            return "was never made, and its node is gone"
        if volume.state != "ready":
            return f"is {volume.state}" + (f" ({volume.error})" if volume.error else "")
        if modes and mode not in modes and (request.access_mode or not request.read_only):
            return f"does not offer the access mode {mode}"
        if request.read_only:
            return ""
        if volume.spec.read_only:
            return "is read-only"
        claims = self._work.claims_on_volume[volume.id]
        ours = (self._job, self._group.name, slot)
        others = [each for each in claims if (each.job, each.group, each.slot) != ours]
        claimed = len(others) < len(claims)
        # Its own claim may have been made only to read, so it never outranks an unshared one.
        rivals = (each for each in others if not (each.shared and (claimed or _shares(request))))
        if rival := min(rivals, key=lambda each: each.create_index, default=None):
            return f"is claimed by {slot_name(rival.job, rival.group, rival.slot)}"
        alone = _access(request) == "sole-write" or (keeps_to_itself(request) and not claimed)
        gone = {each.id for each in leaving}
        for user in sorted(self._work.users_of_volume[volume.id], key=lambda each: each.id):
            uses = {each.access for each in user.volumes if each.volume_id == volume.id}
            if user.id not in gone and ("sole-write" in uses or (alone and "write" in uses)):
                return f"is being written by {slot_name(user.job, user.group, user.slot)}"
        return ""

    def _describe(self, volume: Volume) -> str:
        node = self._work.nodes.get(volume.node_id)
        where = node.name if node else volume.node_id[:8]
        return f"{quoted(volume.spec.name)} ({volume.id[:8]}) on node {where}"

    def _node_trouble(self, volume: Volume, claim: Claim) -> str:
        node = self._work.nodes.get(volume.node_id)
        if node and node.takes_work:
            return ""
        trouble = f"is {node.unavailability}" if node else "was removed"
        remedy = f"`roost volume claim delete {claim.id[:8]}` lets it start on another volume"
        return f"{trouble}. Bring the node back; or {remedy}"


def _claim(
    work: Workspace, job: str, group: Group, slot: int, asked: VolumeRequest
) -> Claim | None:
    claims = work.claims_of_slot[job, group.name, slot]
    return next((c for c in claims if (c.request, c.source) == (asked.name, asked.source)), None)


def _source(request: VolumeRequest, slot: int) -> str:
    return f"{request.source}[{slot}]" if request.per_alloc else request.source


def _shares(request: VolumeRequest) -> bool:
    return request.read_only or request.access_mode == "single-node-multi-writer"


def _access(request: VolumeRequest) -> Literal["read", "write", "sole-write"]:
    if request.read_only:
        return "read"
    return "sole-write" if request.access_mode == "single-node-single-writer" else "write"
