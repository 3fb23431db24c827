"""The data that stays on a node when its work leaves."""

from collections.abc import Iterator
from typing import NamedTuple

from roost.core import disks
from roost.model.allocation import Allocation
from roost.model.left_behind import untied_mounts
from roost.model.node import Node
from roost.model.problem import quoted
from roost.model.registration import slot_name, split_job_key
from roost.model.volume import Claim, Volume
from roost.state.draft import Draft


class Stranded(NamedTuple):
    namespace: str
    job: str  # Empty for a volume that nothing claims or uses.
    group: str
    slot: int
    node_name: str
    volume: str  # A name, or the path of a bind. Empty for a sticky disk.
    text: str


def stranded_on(draft: Draft, node: Node, is_lost: bool) -> list[Stranded]:
    """Call before the node is lost or drained.

    What a job for every node keeps there is left out, since it is of use only on that node.
    """
    fate = f"{'be out of reach' if is_lost else 'stay behind'} on {node.name}"
    holders = (each for each in draft.holders_on_node[node.id] if each.live)
    found = [data for each in holders for data in _untied(draft, each, fate, is_lost)]
    for claim in draft.binds_on_node[node.id]:
        if not (claim.volume_id or claim.on_shared_storage or claim.unused):
            found.append(_claimed_path(claim, node.name, claim.source, fate))
    for volume in draft.volumes_on_node[node.id]:
        if volume.state == "ready" and not volume.unused:
            found += _volume(draft, node.name, volume, fate)
    return sorted(found)


def left_by(draft: Draft, new: Allocation) -> list[str]:
    """What a successor on another node would start without."""
    old = draft.allocations.get(new.previous_id)
    if old is None or old.node_id == new.node_id or not old.has_started:
        return []
    fate = f"stay behind on {old.node_name}"
    found = list(_untied(draft, old, fate, is_lost=not new.awaited_disk))
    for lease in old.volumes:
        if lease.access != "read" and (volume := draft.volumes.get(lease.volume_id)):
            found += _volume(draft, old.node_name, volume, fate)
    return [e.text for e in found if (e.job, e.group, e.slot) == (old.job, old.group, old.slot)]


def _untied(draft: Draft, replica: Allocation, fate: str, is_lost: bool) -> Iterator[Stranded]:
    """What it has on its node, and would run elsewhere without."""
    job, group = draft.versions[replica.job_index].spec, draft.group_of(replica)
    if job.on_every_node:
        return
    seat, node = (replica.job, replica.group, replica.slot), draft.nodes.get(replica.node_id)
    mounts = untied_mounts(job, group, node.fingerprint.shared_paths if node else {})
    name = slot_name(*seat)
    subjects = {source: f"The {what}, which {name} writes to," for source, what in mounts.items()}
    if group.ephemeral_disk.is_kept and (is_lost or not disks.follows(draft, replica)):
        subjects[""] = f"The sticky disk of {name}"
    for source, subject in subjects.items():
        text = f"{subject} would {fate}; on another node it starts with an empty one."
        yield Stranded(job.namespace, *seat, replica.node_name, source, text)


def _volume(draft: Draft, node_name: str, volume: Volume, fate: str) -> Iterator[Stranded]:
    name, users = volume.spec.name, draft.users_of_volume[volume.id]
    if volume.spec.is_of_project:  # Only what is claimed may have been written.
        for claim in (each for each in draft.claims_on_volume[volume.id] if not each.unused):
            yield _claimed_path(claim, node_name, name, fate)
        return
    ties = {
        (user.job, user.group, user.slot): "writes to"
        for user in users
        if any(each.volume_id == volume.id and each.access != "read" for each in user.volumes)
    }
    ties |= {(c.job, c.group, c.slot): "claims" for c in draft.claims_on_volume[volume.id]}
    for seat, tie in ties.items():
        if not _on_every_node(draft, seat[0]):
            text = f"The volume {quoted(name)}, which {slot_name(*seat)} {tie}, would {fate}."
            yield Stranded(split_job_key(seat[0])[0], *seat, node_name, name, text)
    if not (ties or users) and volume.origin != "configured":
        text = f"The volume {quoted(name)}, which nothing uses now, would {fate}."
        yield Stranded(volume.spec.namespace, "", "", 0, node_name, name, text)


def _claimed_path(claim: Claim, node_name: str, holder: str, fate: str) -> Stranded:
    seat = claim.job, claim.group, claim.slot
    text = f"The data in {quoted(claim.source)}, which {slot_name(*seat)} claims, would {fate}."
    return Stranded(split_job_key(claim.job)[0], *seat, node_name, holder, text)


def _on_every_node(draft: Draft, job: str) -> bool:
    version = draft.current_version(job)
    return version is not None and version.spec.on_every_node
