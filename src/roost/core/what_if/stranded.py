"""The data that stays on a node when its work leaves."""

from collections.abc import Iterator
from typing import NamedTuple

from roost.model.node import Node
from roost.model.problem import quoted
from roost.model.registration import slot_name, split_job_key
from roost.model.volume import Volume
from roost.state.draft import Draft


class Stranded(NamedTuple):
    namespace: str
    job: str  # Empty for a volume that nothing claims or uses.
    group: str
    slot: int
    node_name: str
    volume: str  # Empty for a sticky disk.
    text: str


def stranded_on(draft: Draft, node: Node, is_lost: bool) -> list[Stranded]:
    """Call before the node is lost or drained.

    What a job for every node keeps there is left out, since it is of use only on that node.
    """
    fate = f"{'be out of reach' if is_lost else 'stay behind'} on {node.name}"
    found = list(_disks(draft, node, fate))
    for volume in draft.volumes_on_node[node.id]:
        if volume.state == "ready" and not volume.unused:
            found += _volume(draft, node, volume, fate)
    return sorted(found)


def _disks(draft: Draft, node: Node, fate: str) -> Iterator[Stranded]:
    for each in draft.holders_on_node[node.id]:
        disk = draft.group_of(each).ephemeral_disk
        if (disk.sticky or disk.migrate) and each.live and not _on_every_node(draft, each.job):
            seat = each.job, each.group, each.slot
            text = (
                f"The sticky disk of {slot_name(*seat)} would {fate}; "
                "on another node it starts with an empty one."
            )
            yield Stranded(split_job_key(each.job)[0], *seat, node.name, "", text)


def _volume(draft: Draft, node: Node, volume: Volume, fate: str) -> Iterator[Stranded]:
    name, users = volume.spec.name, draft.users_of_volume[volume.id]
    ties = {
        (user.job, user.group, user.slot): "writes to"
        for user in users
        if any(each.volume_id == volume.id and each.access != "read" for each in user.volumes)
    }
    ties |= {(c.job, c.group, c.slot): "claims" for c in draft.claims_on_volume[volume.id]}
    for seat, tie in ties.items():
        if not _on_every_node(draft, seat[0]):
            text = f"The volume {quoted(name)}, which {slot_name(*seat)} {tie}, would {fate}."
            yield Stranded(split_job_key(seat[0])[0], *seat, node.name, name, text)
    if not (ties or users) and volume.origin != "configured":
        text = f"The volume {quoted(name)}, which nothing uses now, would {fate}."
        yield Stranded(volume.spec.namespace, "", "", 0, node.name, name, text)


def _on_every_node(draft: Draft, job: str) -> bool:
    version = draft.current_version(job)
    return version is not None and version.spec.on_every_node
