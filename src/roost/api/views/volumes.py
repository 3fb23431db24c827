"""Host volumes and claims."""

from roost.api.views import Json
from roost.api.views.audience import Audience
from roost.api.views.fields import indexes, job_fields, stamps
from roost.model.node import Node
from roost.model.volume import Claim, Disk, Volume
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
    usable = volume.state == "pending" or (volume.state == "ready" and is_reachable)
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
        **stamps(volume),
    }


def _trouble(volume: Volume, node: Node | None) -> str:
    if node is None or node.status != "ready":
        return f"its node is {node.status}" if node else "its node was removed"
    unused = "it was never used, and goes if its node finds it empty"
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
        if volume.state == "ready" and audience.sees_volume(volume)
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
