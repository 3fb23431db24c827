"""Commands about volumes and claims. A claim never outlives its volume's record."""

import re

import numpy as np

from roost.core import volumes
from roost.core.commands.namespaces import check_exists
from roost.core.place.constraints import matching
from roost.core.workspace import Workspace
from roost.model.commands import (
    Conflict,
    DeleteClaim,
    DeleteDisk,
    DeleteVolume,
    FinishImport,
    NotFound,
    PutVolume,
    Receipt,
    Refused,
)
from roost.model.messages import VolumeReport
from roost.model.node import Fingerprint
from roost.model.problem import quoted
from roost.model.registration import slot_name
from roost.model.volume import NAME, Volume, VolumeSpec


def put(work: Workspace, command: PutVolume) -> Receipt:
    spec = command.spec
    if not re.fullmatch(NAME, spec.name):
        raise Refused(f"a volume's name is letters, digits, _, . and -, not {quoted(spec.name)}")
    check_exists(work, spec.namespace)
    if command.id:
        return _change(work, known_volume(work, command.id), command)
    volume = Volume(
        id=work.new_id(),
        node_id=_choose_node(work, command),
        spec=spec,
        origin="registered" if command.path else "created",
        state="importing" if command.imports else "ready" if command.path else "pending",
        path=command.path,
        **work.birth(),
    )
    work.put(work.volumes, volume)
    return Receipt(work.index, volume_id=volume.id)


def finish_import(work: Workspace, command: FinishImport) -> Receipt:
    volume = work.volumes.get(command.id)
    if volume is None or volume.state != "importing":
        raise Conflict("the volume was deleted before all of it had come")
    work.update(work.volumes, volume, state="ready", path=command.path)
    return Receipt(work.index, volume_id=volume.id)


def delete(work: Workspace, command: DeleteVolume) -> Receipt:
    volume = known_volume(work, command.id)
    name = quoted(volume.spec.name)
    if command.if_importing and volume.state != "importing":
        raise Conflict(f"volume {name} is {volume.state}")
    for user in work.users_of_volume[volume.id]:
        holder = slot_name(user.job, user.group, user.slot)
        raise Refused(f"volume {name} is in use by {holder} (allocation {user.id[:8]})")
    if volume.origin == "configured" and volume.state == "ready":
        raise Refused(f"volume {name} is in its node's configuration; remove it there")
    for claim in list(work.claims_on_volume[volume.id]):
        if not (command.force or claim.released):
            holder = slot_name(claim.job, claim.group, claim.slot)
            raise Refused(
                f"volume {name} is claimed by {holder}; delete the claim {claim.id[:8]} first, "
                "or force the deletion"
            )
        work.delete(work.claims, claim)
    if volume.origin == "created":
        volumes.delete_created(work, volume)
    else:
        work.delete(work.volumes, volume)
    return Receipt(work.index)


def delete_claim(work: Workspace, command: DeleteClaim) -> Receipt:
    claim = work.claims.get(command.id)
    if claim is None:
        raise NotFound(f"claim {quoted(command.id)} not found")
    work.delete(work.claims, claim)
    return Receipt(work.index)


def delete_disk(work: Workspace, command: DeleteDisk) -> Receipt:
    """The allocation's record goes too, since its node keeps the files for as long as that."""
    disk = work.disks.get(command.id)
    if disk is None:
        raise NotFound(f"sticky disk {quoted(command.id)} not found")
    if owner := work.allocations.get(disk.id):
        if owner.current or not owner.ended or owner.attachments:
            holder = slot_name(disk.job, disk.group, disk.slot)
            raise Refused(f"sticky disk {disk.id[:8]} is in use by {holder}; stop that first")
        work.delete(work.allocations, owner)
    work.delete(work.disks, disk)
    return Receipt(work.index)


def hear(work: Workspace, node_id: str, report: VolumeReport) -> None:
    disk = work.disks.get(report.id)
    if disk and disk.node_id == node_id and report.outcome == "deleted":  # For want of room.
        work.delete(work.disks, disk)
    volume = work.volumes.get(report.id)
    if volume is None or volume.node_id != node_id:
        return
    match volume.state, report.outcome:
        case "pending", "created":
            volumes.note_made(work, volume, report.path)
        case "deleting" | "discarding", "deleted":
            volumes.forget(work, volume)
        case "discarding", "kept":
            work.update(work.volumes, volume, state="ready", path=report.path, unused=False)
        case "pending" | "deleting", "failed":
            volumes.note_failed(work, volume, report.error)


def follow_configuration(work: Workspace, node: Fingerprint) -> None:
    """A volume keeps its id for as long as its node configures that name, or a slot claims it."""
    known = {v.spec.name: v for v in work.volumes_on_node[node.id] if v.origin == "configured"}
    for name, configured in sorted(node.volumes.items()):
        spec = VolumeSpec(name=name, namespace="", read_only=configured.read_only)
        if volume := known.pop(name, None):
            work.update(work.volumes, volume, spec=spec, state="ready", path=configured.path)
            continue
        volume = Volume(
            id=work.new_id(),
            node_id=node.id,
            spec=spec,
            origin="configured",
            state="ready",
            path=configured.path,
            **work.birth(),
        )
        work.put(work.volumes, volume)
    for volume in known.values():
        if work.claims_on_volume[volume.id] or work.users_of_volume[volume.id]:
            work.update(work.volumes, volume, state="missing")
        else:
            work.delete(work.volumes, volume)


def known_volume(work: Workspace, volume_id: str) -> Volume:
    volume = work.volumes.get(volume_id)
    if volume is None or volume.is_gone:
        raise NotFound(f"volume {quoted(volume_id)} not found")
    return volume


def _change(work: Workspace, volume: Volume, command: PutVolume) -> Receipt:
    old, new = volume.spec, command.spec
    fixed = {
        "name": old.name == new.name,
        "namespace": old.namespace == new.namespace,
        "node": command.node_id in ("", volume.node_id),
        "path": command.path in ("", volume.path),
        "mode and owner": (old.mode, old.uid, old.gid) == (new.mode, new.uid, new.gid),
    }
    for what, same in fixed.items():
        if not same:
            raise Refused(f"a volume's {what} cannot change")
    state = "pending" if volume.state == "failed" else volume.state  # Asking again tries again.
    work.update(work.volumes, volume, spec=new, state=state, error="")
    return Receipt(work.index, volume_id=volume.id)


def _choose_node(work: Workspace, command: PutVolume) -> str:
    """The node that is named, or else the one with the fewest volumes that meets the rules."""
    matrix, name = work.matrix.refresh(), command.spec.name
    namesakes = [v for v in work.volumes_named[name] if v.holds_name]
    taken = {each.node_id for each in namesakes}
    imports_anywhere = command.imports and not command.node_id
    if imports_anywhere and any(each.is_offered_to(command.spec.namespace) for each in namesakes):
        raise Conflict(f"there is a volume named {quoted(name)} already; choose another name")
    allowed = np.ones(len(matrix.nodes), np.bool_) if command.node_id else matrix.takes_work.copy()
    for constraint in command.constraints:
        allowed &= matching(matrix, constraint)
    nodes = [matrix.nodes[row] for row in np.flatnonzero(allowed).tolist()]
    if imports_anywhere:
        nodes = [each for each in nodes if each.copies_as]
    found = [each.id for each in nodes if command.node_pool in ("", "all", each.node_pool)]
    if not command.node_id:
        if free := [each for each in found if each not in taken]:
            return min(free, key=lambda each: len(work.volumes_on_node[each]))
        raise Refused(f"no ready node meets the volume's rules and lacks one named {quoted(name)}")
    node = work.nodes.get(command.node_id)
    if node is None:
        raise NotFound(f"node {quoted(command.node_id)} not found")
    if node.id in taken:
        raise Refused(f"node {quoted(node.name)} has a volume named {quoted(name)} already")
    if command.imports and not node.fingerprint.copies_as:
        raise Refused(f"node {quoted(node.name)} has a Roost that is too old to import volumes")
    if node.id not in found:
        raise Refused(f"node {quoted(node.name)} does not meet the volume's pool and constraints")
    return node.id
