"""A drain that takes its node's volumes along."""

from collections.abc import Iterator
from operator import attrgetter

from roost.core.volume_moves.unit import goes_along, is_per_node
from roost.model.allocation import Allocation
from roost.model.node import Node
from roost.model.problem import quoted
from roost.model.record import SECOND
from roost.model.volume import Volume
from roost.model.volume_move import VolumeMove
from roost.state.draft import Draft

_TRIES = 3  # Each on another node.


def awaited_volume(draft: Draft, replica: Allocation) -> str:
    """Why a replica on a draining node runs on: its volume's move will stop it."""
    drain = draft.nodes[replica.node_id].drain
    if not (drain and drain.spec.move_volumes) or drain.stage == "forced":
        return ""
    for lease in replica.volumes:
        volume = draft.volumes[lease.volume_id]
        if _can_move(volume) and goes_along(draft, replica, lease):
            name = quoted(volume.spec.name)
            return f"Node {replica.node_name} is draining. It runs until its volume {name} moves."
    return ""


def under_way(draft: Draft, node: Node) -> list[VolumeMove]:
    return [each for each in draft.active_moves[True] if each.from_node_id == node.id]


def is_busy(draft: Draft, node: Node) -> bool:
    """Whether data has yet to leave, so that the machine may not be switched off."""
    disks = (draft.disks.get(each.awaited_disk) for each in draft.awaiting_disks[True])
    if any(each and each.node_id == node.id for each in disks):
        return True
    if not node.is_evacuating:
        return False
    return bool(under_way(draft, node) or next(due(draft, node), None) or settles_ns(draft, node))


def settles_ns(draft: Draft, node: Node) -> int | None:
    """The replicas of a move that has just ended have yet to ask for their sticky disks."""
    moved = (each.successor for each in draft.volumes_on_node[node.id] if node.is_evacuating)
    until_ns = max((each.moved_ns + SECOND for each in moved if each), default=0)
    return until_ns if draft.now_ns < until_ns <= draft.now_ns + SECOND else None


def due(draft: Draft, node: Node) -> Iterator[Volume]:
    """Those that are not moving, and that this drain has not given up on."""
    for volume in sorted(draft.volumes_on_node[node.id], key=attrgetter("spec.name", "id")):
        tried = attempts(draft, node, volume)
        is_over = any(each.stage == "cancelled" or not each.to_node_id for each in tried)
        is_open = not (is_over or len(tried) >= _TRIES or draft.move_of(volume.id))
        if is_open and _can_move(volume) and is_wanted_elsewhere(draft, volume):
            yield volume


def attempts(draft: Draft, node: Node, volume: Volume) -> list[VolumeMove]:
    """Since the drain was last asked for."""
    since_ns = node.drain.updated_ns if node.drain else 0
    return [e for e in draft.moves_of_volume[volume.id] if e.of_drain and e.create_ns >= since_ns]


def _can_move(volume: Volume) -> bool:
    return volume.origin == "created" and volume.has_data and not volume.unused


def is_wanted_elsewhere(draft: Draft, volume: Volume) -> bool:
    """One of those that each node has for itself is not."""
    claims, users = draft.claims_on_volume[volume.id], draft.users_of_volume[volume.id]
    if volume.spec.is_of_project:
        return bool(claims)
    leases = ((user, e) for user in users for e in user.volumes if e.volume_id == volume.id)
    if any(goes_along(draft, *e) for e in leases) or any(not is_per_node(draft, e) for e in claims):
        return True
    others = (each for each in draft.volumes_named[volume.spec.name] if each.id != volume.id)
    has_namesake = any(each.is_offered_to(volume.spec.namespace) for each in others)
    is_local = any(draft.versions[each.job_index].spec.on_every_node for each in users)
    return not (claims or has_namesake or is_local)
