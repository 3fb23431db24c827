"""Learning of data that the records lack: after a restore, and in the state of an older release.

Each node keeps a copy of the records of its volumes and claims, and shows it when it connects. If
the copy is from before a restore, the server adopts what the snapshot lacked. Until every node has
connected or been found silent, no replica that keeps data is placed.

A volume may have moved since the snapshot. Either end of the move says so, and of the copies of one
volume the one that took over last counts. The others are kept until an operator deletes them.
"""

from collections import defaultdict
from operator import attrgetter

from msgspec.structs import replace

from roost.core import allocations, binds, disks, volumes
from roost.core.backups import restores
from roost.core.nodes import change
from roost.core.volume_moves.steps import end_after_restore
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.commands import RegisterNode
from roost.model.volume import Claim, NodeData, Successor, Volume, VolumeSpec

_UNKNOWN_FOLDER = "its node has this folder, and no record says whose it is"
_INTERRUPTED = "a restore interrupted its filling, so it may not be whole"
_SUPERSEDED = "it had moved since the snapshot that the server was restored from"


def begin_term(work: Workspace, restored: bool) -> None:
    if restored:
        work.update(work.clusters, work.cluster, restore_index=work.index)
        for move in list(work.active_moves[True]):
            # Guards against: a restored server goes on with a move that has finished
            end_after_restore(work, move)
        for request_id in {each.request_id: None for each in work.active_restores[True]}:
            restores.fail(work, request_id, _INTERRUPTED, keeps_copies=True)
    of_backups = {each.volume_id for each in work.active_restores[True]}
    for volume in [v for v in work.volumes if v.state == "importing" and v.id not in of_backups]:
        if restored:
            volumes.set_aside(work, volume, _INTERRUPTED)
        else:  # Its upload went to the last leader.
            volumes.delete_created(work, volume)
    if not work.cluster.records_data:
        _record_existing_data(work)
        work.update(work.clusters, work.cluster, records_data=True)


def hear_node(work: Workspace, command: RegisterNode) -> None:
    """Call once the node and its configured volumes are registered."""
    node, data = work.nodes[command.fingerprint.id], command.data
    if work.awaits_data_of(node):
        change(work, node, "Node is heard from after a restore", heard_index=work.index)
    if data is not None:  # An older agent tells nothing of its data.
        if data.epoch and data.epoch != work.cluster.epoch:
            _follow_folders(work, node.id, data)
            # Guards against: a restored server ignores the data that nodes tell of
            adopt(work, node.id, data)
        _list_unknown_folders(work, node.id, data)
    if data is not None or command.disks:
        disks.follow_node(work, node.id, command.disks)
    binds.follow_shared_paths(work, node.fingerprint)


def _follow_folders(work: Workspace, node_id: str, data: NodeData) -> None:
    """The snapshot's volumes may have been made, used or deleted since."""
    copied = {each.id for each in data.volumes}
    for volume in [each for each in work.volumes_on_node[node_id] if each.origin == "created"]:
        if volume.id in data.folders and volume.state in ("pending", "ready", "discarding"):
            volumes.note_made(work, volume, data.folders[volume.id])
            work.update(work.volumes, volume, unused=False)
        elif volume.state == "retired" and volume.id in data.folders:
            work.update(work.volumes, volume, path=data.folders[volume.id])
        elif volume.state == "retired":
            volumes.note_deleted(work, volume)
        elif volume.path and not (volume.id in copied or volume.id in data.folders):
            _stop_users(work, list(work.users_of_volume[volume.id]))
            volumes.note_deleted(work, volume)


def adopt(work: Workspace, node_id: str, data: NodeData) -> None:
    """Add the volumes and claims on that node which a restored state lacks."""
    own = [each for each in data.volumes if each.node_id == node_id]
    adopted = {}
    for copy in own:
        if known := _adopt_volume(work, copy, data):
            adopted[copy.id] = known.id
        if known and known.origin == "created":
            # Guards against: a restored server does not learn that a volume has moved
            _follow_move(work, known, copy, data)
    for claim in data.claims:
        found = work.volumes.get(adopted.get(claim.volume_id, ""))
        if claim.bind_node_id == node_id and not claim.volume_id:
            _adopt_claim(work, claim)
        elif found and not (found.is_gone or found.is_spare):
            _adopt_claim(
                work,
                replace(claim, volume_id=found.id, bind_node_id=claim.bind_node_id and node_id),
            )


def _adopt_volume(work: Workspace, copy: Volume, data: NodeData) -> Volume | None:
    if known := work.volumes.get(copy.id):
        return known if known.node_id == copy.node_id else None
    if copy.origin == "configured":  # The node's registration has given it a new id.
        namesakes = (v for v in work.volumes_on_node[copy.node_id] if v.spec.name == copy.spec.name)
        return next((each for each in namesakes if each.origin == "configured"), None)
    if copy.origin == "created":
        if copy.id not in data.folders:
            return None
        copy = replace(copy, path=data.folders[copy.id], error="", expires_ns=0)
        if copy.is_filling:
            copy = replace(copy, state="retired", error=_INTERRUPTED)
        elif copy.state not in ("deleting", "retired"):
            copy = replace(copy, state="ready")
    return work.put(work.volumes, replace(copy, unused=False, **work.birth()))


def _follow_move(work: Workspace, known: Volume, copy: Volume, data: NodeData) -> None:
    if copy.has_data and copy.id in data.folders:
        _take_over(work, known, copy.moved_ns, data.folders[copy.id])
    elif (moved := copy.successor) and not known.is_gone:
        if successor := _successor(work, copy, moved):
            _take_over(work, successor, moved.moved_ns, moved.path)
        if work.volumes[known.id].state != "retired":  # What it moved to has been deleted since.
            _stop_users(work, list(work.users_of_volume[known.id]))
            volumes.set_aside(work, known, _SUPERSEDED)
        work.update(work.volumes, known, successor=work.volumes[known.id].successor or moved)
    elif copy.state == "retired" and known.has_data and known.spec.is_of_project:
        _stop_users(
            work, list(work.users_of_volume[known.id])
        )  # It made way for one that moved in.
        volumes.set_aside(work, known, copy.error)


def _successor(work: Workspace, copy: Volume, moved: Successor) -> Volume | None:
    """If its node has yet to be heard, it is taken on the word of the node that it left."""
    node = work.nodes.get(moved.node_id)
    if work.volumes.get(moved.id) or (node and work.has_heard(node)):
        return work.volumes.get(moved.id)
    unheard = Volume(
        id=moved.id,
        node_id=moved.node_id,
        spec=copy.spec,
        origin="created",
        state="retired",
        first_id=copy.lineage,
        **work.birth(),
    )
    return work.put(work.volumes, unheard)


def _take_over(work: Workspace, volume: Volume, moved_ns: int, path: str) -> None:
    """A node says that this copy has counted since then. It does unless a later one is known."""
    if volume.successor or not (volume.has_data or volume.state == "retired"):
        return
    volume = work.update(
        work.volumes, volume, state="ready", moved_ns=moved_ns, path=path, error=""
    )
    *earlier, latest = sorted(
        (volume, *volumes.counting_copies(work, volume)), key=attrgetter("moved_ns", "id")
    )
    for each in earlier:
        _stop_users(work, list(work.users_of_volume[each.id]))
        volumes.hand_over(work, each, latest)


def _adopt_claim(work: Workspace, copy: Claim) -> None:
    """Of a slot's two claims the later stands, since the slot last ran beside that one."""
    if known := work.claims.get(copy.id):
        if known.bind_node_id == copy.bind_node_id:
            work.update(work.claims, known, unused=False)
        return
    for rival in list(work.claims_of_slot[copy.job, copy.group, copy.slot]):
        if (rival.request, rival.source) == (copy.request, copy.source):
            if rival.create_ns >= copy.create_ns or rival.create_ns >= work.cluster.epoch:
                return
            work.delete(work.claims, rival)
    birth = work.birth() | {"create_ns": copy.create_ns}
    claim = work.put(work.claims, replace(copy, unused=False, **birth))
    holders = work.holders_in_group[claim.job, claim.group]
    _stop_users(work, [a for a in holders if a.slot == claim.slot and _is_astray(a, claim)])


def _is_astray(allocation: Allocation, claim: Claim) -> bool:
    if claim.bind_node_id:
        return allocation.node_id != claim.bind_node_id and not claim.on_shared_storage
    leases = (each for each in allocation.volumes if each.request == claim.request)
    return any(each.volume_id != claim.volume_id for each in leases)


def _stop_users(work: Workspace, users: list[Allocation]) -> None:
    for each in users:
        allocations.stop(work, each, "its data has moved or was deleted since the snapshot")


def _list_unknown_folders(work: Workspace, node_id: str, data: NodeData) -> None:
    """No job can mount one, since it may be any namespace's. An operator may see and delete it."""
    for id, path in data.folders.items():
        if not work.volumes.get(id):
            volume = Volume(
                id=id,
                node_id=node_id,
                spec=VolumeSpec(name=f"unknown-{id[:8]}"),
                origin="created",
                state="failed",
                path=path,
                error=_UNKNOWN_FOLDER,
                **work.birth(),
            )
            work.put(work.volumes, volume)


def _record_existing_data(work: Workspace) -> None:
    """An older release kept no record of binds and disks, so its allocations must tell."""
    slots: defaultdict[tuple[str, str, int | str], list[Allocation]] = defaultdict(list)
    for each in sorted(work.allocations, key=attrgetter("current", "create_index", "id")):
        if not each.staged_for and not each.canary:
            per_node = work.versions[each.job_index].spec.on_every_node
            slots[each.job, each.group, each.node_id if per_node else each.slot].append(each)
    for history in slots.values():
        last = max((at for at, each in enumerate(history) if each.has_started), default=None)
        for each in history[last:]:
            if each.has_started or not each.ended:
                binds.claim(work, each, unused=not each.has_started)
            if (tasks := each.observed.tasks) and work.group_of(each).ephemeral_disk.is_kept:
                disks.record(work, each, max(task.started_ns for task in tasks.values()))
