"""Bringing volumes back. Each archive fills a new volume, so a restore that fails changes nothing.

One that replaces a volume then stops its users, and takes over as the copy of a move would.
"""

import re
from operator import attrgetter

from msgspec.structs import replace

from roost.core import allocations, volumes
from roost.core.binds import new_claim
from roost.core.volume_moves.steps import OLD_COPY_KEPT_NS
from roost.core.volume_moves.unit import Unit
from roost.core.workspace import Workspace
from roost.model.backup import Archive, ClaimedPath, Restore, RestoreBackup
from roost.model.commands import Conflict, Refused
from roost.model.node import Node
from roost.model.problem import quoted
from roost.model.volume import NAME, Claim, Volume

_NODES_TRIED = 20


def begin(work: Workspace, command: RestoreBackup, archives: list[Archive]) -> None:
    """Volumes that were on one node come back on one node, and others apart if they can."""
    if command.new_name and (len(archives) > 1 or not re.fullmatch(NAME, command.new_name)):
        raise Refused("a new name is for one volume, and is letters, digits, _, . and -")
    by_node: dict[str, list[tuple[Archive, Volume | None]]] = {}
    for archive in archives:
        old = _replaced(work, command, archive)
        by_node.setdefault(old.node_id if old else archive.node_id, []).append((archive, old))
    replaced = [old.id for together in by_node.values() for _, old in together if old]
    if len(replaced) > len(set(replaced)):
        raise Conflict("two of the backup's volumes would replace the same one; delete that first")
    taken: set[str] = set()
    for home_id, together in by_node.items():
        names = {command.new_name or archive.spec.name for archive, _ in together}
        olds = [old for _, old in together if old]
        node = _choose_node(work, command.node_id, home_id, names, olds, taken)
        taken.add(node.id)
        for archive, old in together:
            _put(work, command, archive, old, node)


def _replaced(work: Workspace, command: RestoreBackup, archive: Archive) -> Volume | None:
    name = command.new_name or archive.spec.name
    namesakes = [v for v in work.volumes_named[name] if v.is_offered_to(archive.spec.namespace)]
    if archive.paths and not command.new_name:  # Other nodes have other paths under that name.
        claimed = {claim.volume_id for each in archive.paths if (claim := _claim(work, each))}
        own = [each for each in namesakes if each.lineage == archive.lineage]
        namesakes = [each for each in namesakes if each.id in claimed] or own
    if not namesakes:
        return None
    if not command.replace:
        raise Conflict(
            f"there is a volume named {quoted(name)} already; restore under a new name (--as), "
            "or in its place (--replace)"
        )
    [old, *others] = [each for each in namesakes if each.lineage == archive.lineage] or namesakes
    if others:
        raise Conflict(f"several volumes are named {quoted(name)}; restore under a new name")
    if old.origin != "created" or not old.has_data or old.unused:
        raise Conflict(f"the volume {quoted(name)} cannot be replaced as it is; delete it first")
    if work.move_of(old.id) or work.is_being_replaced(old.id):
        raise Conflict(f"the volume {quoted(name)} is being moved or restored")
    return old


def _choose_node(
    work: Workspace, asked: str, home_id: str, names: set[str], olds: list[Volume], taken: set[str]
) -> Node:
    def rank(node: Node) -> tuple[bool, bool, int, str]:
        return node.id != home_id, node.id in taken, len(work.volumes_on_node[node.id]), node.id

    able = (each for each in work.nodes if each.takes_work and each.fingerprint.copies_as)
    reason = "no node is ready"
    for node in [work.nodes[asked]] if asked else sorted(able, key=rank)[:_NODES_TRIED]:
        if not (reason := _objection(work, node, names, olds)):
            return node
    raise Refused(f"{', '.join(map(quoted, sorted(names)))} cannot be restored: {reason}")


def _objection(work: Workspace, node: Node, names: set[str], olds: list[Volume]) -> str:
    if not node.takes_work:
        return f"node {node.name} is {node.unavailability}"
    if not node.fingerprint.copies_as:
        return f"node {node.name} has a Roost that is too old to restore volumes"
    ids = {each.id for each in olds}
    if rival := volumes.rival_on(work, node.id, names, ids):
        return rival
    for unit in (Unit(work, each) for each in olds if each.node_id != node.id):
        if left := [each.spec.name for each in unit.volumes.values() if each.id not in ids]:
            return f"its users also need {quoted(left[0])}, so restore both together"
        if lack := next(unit.lack_of_room(node), ""):
            return lack
    return ""


def _put(
    work: Workspace, command: RestoreBackup, archive: Archive, old: Volume | None, node: Node
) -> None:
    name = command.new_name or archive.spec.name
    volume = Volume(
        id=work.new_id(),
        node_id=node.id,
        spec=old.spec if old else replace(archive.spec, name=name),
        origin="created",
        state="incoming" if old else "importing",
        first_id=old.lineage if old else "",
        **work.birth(),
    )
    restore = Restore(
        id=work.new_id(),
        request_id=command.id,
        backup_id=command.backup_id,
        archive=archive,
        volume_id=work.put(work.volumes, volume).id,
        node_id=node.id,
        name=name,
        replaced_id=old.id if old else "",
        **work.birth(),
    )
    work.put(work.restores, restore)
    if not old:
        _install(work, restore)


def _claim(work: Workspace, path: ClaimedPath) -> Claim | None:
    claims = work.claims_of_slot[path.job, path.group, path.slot]
    return next((each for each in claims if each.source == path.source), None)


def _install(work: Workspace, restore: Restore) -> None:
    """Makes it the volume that a project's replicas find."""
    volume = work.volumes[restore.volume_id]
    volumes.make_way(work, volume)
    for each in restore.archive.paths if volume.spec.is_of_project else ():
        if not _claim(work, each):
            seat = each.job, each.group, each.slot
            work.put(work.claims, new_claim(work, seat, volume.node_id, each.source, volume.id))


def advance(work: Workspace, request_id: str) -> None:
    """Those of one request take effect together, or not at all."""
    own = sorted(_of_request(work, request_id), key=attrgetter("id"))
    if reason := next(filter(None, (_broken(work, each) for each in own)), ""):
        fail(work, request_id, reason)
        return
    if any(each.stage == "filling" for each in own):
        return
    olds = [work.volumes[each.replaced_id] for each in own if each.replaced_id]
    for old in olds:
        work.update(work.volumes, old, state="moving")
        for user in [each for each in work.users_of_volume[old.id] if each.live]:
            allocations.stop(work, user, "its volume is being restored from a backup")
    # Guards against: a restored volume takes over while the old one is in use
    is_in_use = any(work.users_of_volume[each.id] for each in olds)
    for each in own:
        if not is_in_use:
            _take_over(work, each)
        work.update(work.restores, each, stage="stopping" if is_in_use else "done")


def fail(work: Workspace, request_id: str, reason: str, keeps_copies: bool = False) -> None:
    for each in _of_request(work, request_id):
        old, new = work.volumes.get(each.replaced_id), work.volumes.get(each.volume_id)
        if old and old.state == "moving":
            work.update(work.volumes, old, state="ready")
        if new and new.is_filling and keeps_copies:
            volumes.set_aside(work, new, reason)
        elif new and new.is_filling:
            volumes.delete_created(work, new)
        work.update(work.restores, each, stage="failed", reason=reason)


def _of_request(work: Workspace, request_id: str) -> list[Restore]:
    return [each for each in work.active_restores[True] if each.request_id == request_id]


def _broken(work: Workspace, restore: Restore) -> str:
    old, new = work.volumes.get(restore.replaced_id), work.volumes.get(restore.volume_id)
    if not (new and new.is_filling):
        return f"the new volume {quoted(restore.name)} was deleted"
    if restore.replaced_id and not (old and old.has_data):
        return f"the volume {quoted(restore.name)} was deleted"
    node = work.nodes.get(restore.node_id)
    is_there = node is not None and node.status == "ready"
    return "" if is_there else f"node {work.node_name(restore.node_id)} is silent"


def _take_over(work: Workspace, restore: Restore) -> None:
    """A silent node's copy may be newer than the backup, so it is kept for an operator."""
    old = work.volumes.get(restore.replaced_id)
    moved_ns = max(work.now_ns, old.moved_ns + 1) if old else 0
    new = work.update(
        work.volumes, work.volumes[restore.volume_id], state="ready", moved_ns=moved_ns
    )
    if old:
        is_there = (node := work.nodes.get(old.node_id)) and node.status == "ready"
        volumes.hand_over(work, old, new, work.now_ns + OLD_COPY_KEPT_NS if is_there else 0)
        _install(work, restore)
