"""Which volumes a slot may use.

A sticky request that has a claim accepts that one volume, or waits; it never takes a namesake. Any
other request takes a volume by name, but never writes to one that another slot has claimed, unless
both declare it shared. A request that provisions gets a new volume only if there is none of that
name: in the namespace, or for "per-node" on the node. Only `take` and `claim_volumes` write.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from roost.core import binds
from roost.core.backups.schedules import restore_hint
from roost.core.place import score
from roost.core.place.binds import Binds
from roost.core.place.matrix import Mask, Scores
from roost.core.place.volume_colocation import siting_leanings
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.binds import project_requests, tying_binds
from roost.model.hints import suggested
from roost.model.job import Group, Job, VolumeRequest
from roost.model.problem import quoted
from roost.model.registration import JobVersion, slot_name, slot_name_for, split_job_key
from roost.model.volume import KEPT, Claim, Volume, VolumeLease, VolumeSpec

_OBJECTIONS_NAMED = 3
_PROVISIONED_MODE = 0o755  # As Docker's, since images count on any of their users getting in.


def volumes_of(work: Workspace, version: JobVersion, group: Group) -> "Volumes | None":
    """None if the group keeps no data that limits where it runs."""
    if group.volumes or project_requests(group) or tying_binds(version.spec, group):
        return Volumes(work, version, group)
    return None


def claim_volumes(work: Workspace, allocation: Allocation) -> None:
    """Give each sticky request that has no claim yet the volume that it was placed with."""
    job, group = work.versions[allocation.job_index].spec, work.group_of(allocation)
    binds.claim(work, allocation, unused=True)
    for lease in (each for each in allocation.volumes if not each.is_of_project):
        request = group.volumes[lease.request]
        claimed = _claim(work, allocation.job, group, allocation.slot, request)
        if claimed:
            work.update(work.claims, claimed, released=False)
        elif _is_bound(job, request):
            claim = Claim(
                id=work.new_id(),
                job=allocation.job,
                group=group.name,
                slot=allocation.slot,
                request=request.name,
                source=request.source,
                volume_id=lease.volume_id,
                shared=request.is_shared,
                allocation_id=allocation.id,
                **work.birth(),
            )
            work.put(work.claims, claim)


def barring_writers(work: Workspace, volume: Volume, alone: bool) -> Iterator[Allocation]:
    """Its users that keep out another writer, which may itself insist on being `alone`."""
    for user in work.users_of_volume[volume.id]:
        uses = {each.access for each in user.volumes if each.volume_id == volume.id}
        if "sole-write" in uses or (alone and "write" in uses):
            yield user


class Volumes:
    """The volume requests of one group. `leaving` are the slot's allocations that give way."""

    def __init__(self, work: Workspace, version: JobVersion, group: Group) -> None:
        self._work = work
        self._version = version
        self._job = version.job
        self._namespace = version.spec.namespace
        self._group = group
        self._requests = [group.volumes[name] for name in sorted(group.volumes)]
        self._requests += project_requests(group)
        self._differ_by_slot = any(each.differs_by_slot for each in self._requests)
        self._binds = Binds(work, version, group)

    def is_particular(self, slot: int) -> bool:
        """Whether the slot asks for other volumes than a new slot would."""
        claims = self._work.claims_of_slot[self._job, self._group.name, slot]
        return self._differ_by_slot or bool(claims or self._binds.paths)

    def exist_on(self, node_id: str) -> bool:
        """Or would be made there."""
        return all(
            self._may_make(each, 0, node_id) or self._candidates(each, 0, node_id)
            for each in self._requests
        )

    def nodes(self, slot: int, leaving: Sequence[Allocation]) -> Mask:
        """The nodes on which every request can be met."""
        if self._unheard:
            return self._work.matrix.rows_mask(())
        # Guards against: a replica is not tied to its bind
        return self._with_volumes(slot, leaving) & self._binds.nodes(slot)

    def suffice(self, slot: int, leaving: Sequence[Allocation], node_id: str) -> bool:
        if self._unheard or not self._are_on(slot, leaving, node_id):
            return False
        row = self._work.matrix.row_of[node_id]
        return not self._binds.paths or bool(self._binds.nodes(slot)[row])

    @cached_property
    def _unheard(self) -> list[str]:
        """The nodes that may have its data, though a restored server has no record of that."""
        work = self._work
        keeps_data = self._binds.paths or any(each.is_sticky for each in self._requests)
        if not (keeps_data and work.cluster.restore_index):
            return []
        return sorted(node.name for node in work.nodes if work.awaits_data_of(node))

    def _with_volumes(self, slot: int, leaving: Sequence[Allocation]) -> Mask:
        matrix = self._work.matrix
        bound = [each for each in self._requests if not self._may_make(each, slot)]
        if bound:
            fewest = min((self._candidates(each, slot) for each in bound), key=len)
            node_ids = {volume.node_id for volume in fewest}
            return matrix.rows_mask([n for n in node_ids if self._are_on(slot, leaving, n)])
        node_ids = {v.node_id for each in self._requests for v in self._candidates(each, slot)}
        return ~matrix.rows_mask([n for n in node_ids if not self._are_on(slot, leaving, n)])

    def _are_on(self, slot: int, leaving: Sequence[Allocation], node_id: str) -> bool:
        return all(
            self._usable(each, slot, leaving, node_id) or self._may_make(each, slot, node_id)
            for each in self._requests
        )

    def leanings(self, slot: int, has_volumes: Mask) -> Scores:
        """What is added to each node's score."""
        leanings = np.where(has_volumes, self._binds.leanings, -np.inf)
        if any(each.provision == "once" and self._may_make(each, slot) for each in self._requests):
            leanings += siting_leanings(self._work, self._version, self._group)
        for request in self._requests:
            if request.is_sticky and not (
                request.name.startswith(KEPT) or self._claim(request, slot)
            ):
                left = (v.node_id for v in self._namesakes(request, slot) if self._was_left(v))
                leanings += self._work.matrix.rows_mask(left) * score.OVERRIDING
        return leanings

    def _was_left(self, volume: Volume) -> bool:
        """By a job that is gone, which may be this one under its former name."""
        claims = self._work.claims_on_volume[volume.id]
        return bool(claims) and not any(self._work.jobs.get(each.job) for each in claims)

    def take(
        self, slot: int, leaving: Sequence[Allocation], node_id: str
    ) -> tuple[VolumeLease, ...]:
        """A lease for each request, on a node where they suffice. What is missing is made."""
        return tuple(
            _lease(
                each, self._usable(each, slot, leaving, node_id) or self._make(each, slot, node_id)
            )
            for each in self._requests
        )

    def explain(self, slot: int, leaving: Sequence[Allocation]) -> Iterator[str]:
        if self._unheard:
            yield (
                "The server was restored from a snapshot, and waits for nodes to say what data "
                f"they have: {', '.join(self._unheard[:_OBJECTIONS_NAMED])}."
            )
            return
        yield from self._binds.explain(slot)
        for request in self._requests:
            found = self._candidates(request, slot)
            objections = [self._objection(request, each, slot, leaving) for each in found]
            described = [self._describe(each) for each in found]
            claim = self._claim(request, slot)
            if claim or (len(found) == 1 and _is_unique(request)):
                problem = self._node_trouble(found[0], request, claim) or objections[0]
                which = f", which {problem}" if problem else ""
                name = slot_name(self._job, self._group.name, slot)
                whose = "its own volume," if claim else "the volume"
                yield f"{name} runs only beside {whose} {described[0]}{which}."
                if not claim and (first := self._first_claim(self._namesakes(request, slot))):
                    yield f"Of the volumes of that name, it takes the one {self._claimed(first)}."
            elif not (found or request.provision):
                yield f"No node has a volume named {quoted(request.volume_name(slot))}."
            else:
                refused = [(d, o) for d, o in zip(described, objections, strict=True) if o]
                yield from (f"The volume {d} {o}." for d, o in refused[:_OBJECTIONS_NAMED])

    def _claim(self, request: VolumeRequest, slot: int) -> Claim | None:
        bound = _is_bound(self._version.spec, request)
        return _claim(self._work, self._job, self._group, slot, request) if bound else None

    def _candidates(self, request: VolumeRequest, slot: int, node_id: str = "") -> list[Volume]:
        if claim := self._claim(request, slot):
            found = [self._work.volumes[claim.volume_id]]
        else:
            found = self._namesakes(request, slot, "" if _is_unique(request) else node_id)
            if _is_unique(request) and (first := self._first_claim(found)):
                found = [self._work.volumes[first.volume_id]]
        return [each for each in found if node_id in ("", each.node_id)]

    def _namesakes(self, request: VolumeRequest, slot: int, node_id: str = "") -> list[Volume]:
        work, name = self._work, request.volume_name(slot)
        among = work.volumes_on_node[node_id] if node_id else work.volumes_named[name]
        found = (v for v in among if v.spec.name == name and v.is_offered_to(self._namespace))
        return sorted(found, key=lambda each: (each.create_index, each.id))

    def _first_claim(self, namesakes: list[Volume]) -> Claim | None:
        """Where an operator made several, the users of a unique name follow whoever chose first."""
        if len(namesakes) < 2:
            return None
        claims = (each for volume in namesakes for each in self._work.claims_on_volume[volume.id])
        return min(claims, key=lambda c: (c.released, c.create_index, c.id), default=None)

    def _claimed(self, claim: Claim) -> str:
        text = f"claimed by {slot_name_for(self._job, claim.job, claim.group, claim.slot)}"
        if split_job_key(claim.job)[0] != self._namespace:
            return text
        gone = "" if self._work.jobs.get(claim.job) else ", whose job is gone"
        hint = suggested("volume claim delete", self._namespace, claim.id[:8])
        return f"{text}{gone} (`{hint}` removes that claim)"

    def _usable(
        self, request: VolumeRequest, slot: int, leaving: Sequence[Allocation], node_id: str
    ) -> Volume | None:
        found = self._candidates(request, slot, node_id)
        return next((v for v in found if not self._objection(request, v, slot, leaving)), None)

    def _may_make(self, request: VolumeRequest, slot: int, node_id: str = "") -> bool:
        """On that node, or else on some."""
        if not request.provision or self._claim(request, slot):
            return False
        if _is_unique(request):
            return not self._candidates(request, slot)
        return not (node_id and self._candidates(request, slot, node_id))

    def _make(self, request: VolumeRequest, slot: int, node_id: str) -> Volume:
        work, name = self._work, request.volume_name(slot)
        mode = 0o700 if name.startswith(KEPT) else _PROVISIONED_MODE
        volume = Volume(
            id=work.new_id(),
            node_id=node_id,
            spec=VolumeSpec(name=name, namespace=self._namespace, mode=mode),
            origin="created",
            state="pending",
            unused=True,
            **work.birth(),
        )
        return work.put(work.volumes, volume)

    def _objection(
        self, request: VolumeRequest, volume: Volume, slot: int, leaving: Sequence[Allocation]
    ) -> str:
        """Completes "The volume ...", or is empty."""
        modes, mode = volume.spec.access_modes, request.access_mode or "single-node-writer"
        if volume.state == "pending" and not self._work.nodes.get(volume.node_id):
            return "was never made, and its node is gone"
        if volume.state == "discarding":
            return "was never used, and is given up once its node has found it empty"
        if volume.state != "ready" and not (volume.state == "pending" and request.provision):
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
        held = (each for each in others if not each.released)
        rivals = (each for each in held if not (each.shared and (claimed or request.is_shared)))
        if rival := min(rivals, key=lambda each: each.create_index, default=None):
            return f"is {self._claimed(rival)}"
        alone = access_of(request) == "sole-write" or (request.keeps_to_itself and not claimed)
        gone = {each.id for each in leaving}
        writers = [a for a in barring_writers(self._work, volume, alone) if a.id not in gone]
        if user := min(writers, key=lambda each: each.id, default=None):
            writer = slot_name_for(self._job, user.job, user.group, user.slot)
            return f"is being written by {writer}"
        return ""

    def _describe(self, volume: Volume) -> str:
        where = self._work.node_name(volume.node_id)
        return f"{quoted(volume.spec.name)} ({volume.id[:8]}) on node {where}"

    def _node_trouble(self, volume: Volume, request: VolumeRequest, claim: Claim | None) -> str:
        node = self._work.nodes.get(volume.node_id)
        if node and node.takes_work:
            return ""
        trouble = f"is {node.unavailability}" if node else "was removed"
        if move := self._work.move_of(volume.id):
            return f"{trouble}. The volume is moving to {self._work.node_name(move.to_node_id)}"
        if node and node.status == "ready" and volume.origin == "created" and volume.has_data:
            hint = suggested("volume move --to NODE", self._namespace, volume.id[:8])
            trouble += f". `{hint}` takes the volume elsewhere"
        if claim and not _is_unique(request):
            hint = suggested("volume claim delete", self._namespace, claim.id[:8])
            remedy = f"`{hint}` lets it start on another volume"
        else:  # Without its claim it would find the same one by name.
            hint = suggested("volume delete --force", self._namespace, volume.id[:8])
            remedy = f"`{hint}` lets it start on an empty one"
        if restoring := restore_hint(self._work, volume.lineage, "--replace"):
            remedy = f"{restoring}; or {remedy}"
        return f"{trouble}. Bring the node back; or {remedy}"


def _claim(
    work: Workspace, job: str, group: Group, slot: int, asked: VolumeRequest
) -> Claim | None:
    claims = work.claims_of_slot[job, group.name, slot]
    return next((c for c in claims if (c.request, c.source) == (asked.name, asked.source)), None)


def _is_bound(job: Job, request: VolumeRequest) -> bool:
    """Whether it makes a claim.

    A job for every node has no slot to bind, and a launch does not run again. For them the name is
    enough, since it finds only one provisioned volume.
    """
    return request.sticky or (request.is_sticky and not (job.on_every_node or job.parent_id))


def _is_unique(request: VolumeRequest) -> bool:
    return request.provision in ("per-slot", "once")


def _lease(request: VolumeRequest, volume: Volume) -> VolumeLease:
    ownerless = volume.origin == "created" and volume.spec.uid is None and volume.spec.gid is None
    provisioned = ownerless and bool(request.provision)
    return VolumeLease(request.name, volume.id, volume.path, access_of(request), provisioned)


def access_of(request: VolumeRequest) -> Literal["read", "write", "sole-write"]:
    if request.read_only:
        return "read"
    return "sole-write" if request.access_mode == "single-node-single-writer" else "write"
