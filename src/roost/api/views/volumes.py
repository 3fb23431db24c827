"""Host volumes and claims."""

import time
from collections.abc import Mapping

from roost.api.views import Json
from roost.api.views.audience import Audience
from roost.api.views.fields import indexes, job_fields, stamps, timestamp
from roost.model.node import Node
from roost.model.record import SECOND
from roost.model.volume import Claim, Disk, Volume
from roost.model.volume_move import VolumeMove
from roost.server.transfers import Progress
from roost.state.tables import Tables

PLUGIN = "mkdir"


def is_dynamic(volume: Volume) -> bool:
    """Whether the volume routes show it. One from a node's configuration shows on that node."""
    return volume.origin != "configured" and not volume.is_gone


def volume_view(state: Tables, volume: Volume) -> Json:
    spec, node, created = volume.spec, state.nodes.get(volume.node_id), volume.origin == "created"
    owner = {"uid": spec.uid, "gid": spec.gid}
    parameters = {"mode": f"{spec.mode:04o}"}
    parameters |= {key: str(value) for key, value in owner.items() if value is not None}
    is_reachable = node is not None and node.status == "ready"
    is_told = volume.is_spare or volume.state in ("pending", "importing")
    usable = is_told or (volume.has_data and is_reachable)
    return {
        "ID": volume.id,
        "Name": spec.name,
        "Namespace": spec.namespace,
        "PluginID": PLUGIN if created else "",
        "Parameters": parameters if created else None,
        "NodeID": volume.node_id,
        "NodePool": node.fingerprint.node_pool if node else "",
        "HostPath": volume.path,
        "State": volume.state if usable else "unavailable",
        "StateDescription": _trouble(volume, node),
        "RequestedCapabilities": [
            {"AccessMode": mode, "AttachmentMode": "file-system"} for mode in spec.access_modes
        ],
        "CapacityBytes": 0,
        "Lineage": volume.lineage,
        **stamps(volume),
    }


def _trouble(volume: Volume, node: Node | None) -> str:
    if node is None or node.status != "ready":
        return f"its node is {node.status}" if node else "its node was removed"
    unused = "it was never used, and goes if its node finds it empty"
    if volume.state == "retired" and not volume.error:
        until = f"until {timestamp(volume.expires_ns)}" if volume.expires_ns else "until deleted"
        return f"it has moved; this is the old copy, which is kept {until}"
    return unused if volume.state == "discarding" else volume.error


def node_volumes_view(state: Tables, node_id: str, audience: Audience) -> Json | None:
    return {
        volume.spec.name: {
            "ID": volume.id if is_dynamic(volume) else "",
            "Name": volume.spec.name,
            "Path": volume.path,
            "ReadOnly": volume.spec.read_only,
        }
        for volume in state.volumes_on_node[node_id]
        if volume.has_data and audience.sees_volume(volume)
    } or None


def claim_view(state: Tables, claim: Claim) -> Json:
    volume = state.volumes.get(claim.volume_id)
    return {
        "ID": claim.id,
        **job_fields(claim.job),
        "TaskGroupName": claim.group,
        "Slot": claim.slot,
        "AllocID": claim.allocation_id,
        "VolumeID": claim.volume_id,
        "NodeID": volume.node_id if volume else claim.bind_node_id,
        "VolumeName": claim.source,
        **indexes(claim),
    }


def disk_view(state: Tables, disk: Disk) -> Json:
    owner = state.allocations.get(disk.id)
    return {
        "ID": disk.id,
        **job_fields(disk.job),
        "TaskGroupName": disk.group,
        "Slot": disk.slot,
        "NodeID": disk.node_id,
        "InUse": owner is not None and (owner.current or not owner.ended),
        **stamps(disk),
    }


def move_view(state: Tables, progress_of: Mapping[str, Progress], move: VolumeMove) -> Json:
    """Durations are nanoseconds, and null while there is nothing to tell them by."""
    now = progress_of.get(move.id) if move.wants_pass else None
    left_ns = None
    if now and 0 < now.sent_bytes < now.due_bytes:
        left_ns = int(
            (time.monotonic() - now.began_s) * (now.due_bytes / now.sent_bytes - 1) * SECOND
        )
    return {
        "ID": move.id,
        "Namespace": move.namespace,
        "Volumes": [
            {"Name": each.name, "ID": each.source_id, "NewID": each.target_id}
            for each in move.copies
        ],
        "FromNodeID": move.from_node_id,
        "FromNodeName": state.node_name(move.from_node_id),
        "ToNodeID": move.to_node_id,
        "ToNodeName": state.node_name(move.to_node_id),
        "OfDrain": move.of_drain,
        "Stage": move.stage,
        "Description": state.error_of("volume moves", move.id) or move.reason,
        "Jobs": [job_fields(each)["JobID"] for each in move.jobs],
        "Passes": move.passes,
        "SizeBytes": move.size_bytes or (now.size_bytes if now else 0),
        "SentBytes": now.sent_bytes if now else 0,
        "DueBytes": now.due_bytes if now else 0,
        "BytesPerSecond": move.options.bytes_per_second,
        "TimeLeft": left_ns,
        "ExpectedPause": move.pass_took_ns if move.passes > 1 else None,
        "Pause": move.pause_took_ns or None,
        **stamps(move),
    }
