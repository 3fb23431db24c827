"""Nodes. None has an `HTTPAddr`, which sends Nomad's clients through the server."""

from roost.api.views import NOMAD_VERSION, Json
from roost.api.views.audience import Audience
from roost.api.views.fields import indexes, timestamp
from roost.api.views.volumes import node_volumes_view
from roost.model.network import Peer, address_text
from roost.model.node import Drain, Fingerprint, Node
from roost.model.record import SECOND
from roost.state.tables import Tables

_NOTHING_RESERVED = {
    "Cpu": {"CpuShares": 0},
    "Memory": {"MemoryMB": 0},
    "Disk": {"DiskMB": 0},
    "Networks": {"ReservedHostPorts": ""},
}


def node_stub(state: Tables, node: Node, resources: bool = False, os: bool = False) -> Json:
    own = node.fingerprint
    drivers: Json = {
        name: {
            "Detected": driver.detected,
            "Healthy": driver.healthy,
            "HealthDescription": driver.description,
            "Attributes": driver.attributes,
            "UpdateTime": timestamp(node.status_changed_ns),
        }
        for name, driver in own.drivers.items()
    }
    view: Json = {
        "ID": node.id,
        "Name": own.name,
        "Address": own.address,
        "Datacenter": own.datacenter,
        "NodeClass": own.node_class,
        "NodePool": own.node_pool,
        "Version": own.attributes.get("nomad.version", NOMAD_VERSION),
        "Status": node.status,
        "StatusDescription": state.error_of("nodes", node.id) or own.disk_pressure,
        "SchedulingEligibility": "eligible" if node.eligible else "ineligible",
        "Drain": node.drain is not None,
        "LastDrain": node.last_drain and _last_drain(node.last_drain),
        "Drivers": drivers,
        "Networking": _networking(own, state.peers.get(node.id)),
        "Admission": _admission(state, node),
        **indexes(node),
    }
    if resources:
        view |= {"NodeResources": _resources(own), "ReservedResources": _NOTHING_RESERVED}
    if os:
        view["Attributes"] = {"os.name": own.attributes.get("os.name", "")}
    return view


def node_view(state: Tables, node: Node, audience: Audience) -> Json:
    events = [
        {"Timestamp": timestamp(each.at_ns), "Subsystem": "Cluster", "Message": each.message}
        for each in node.events
    ]
    return node_stub(state, node, resources=True) | {
        "Attributes": node.fingerprint.attributes,
        "Meta": node.fingerprint.meta,
        "Events": events,
        "HTTPAddr": "",
        "TLSEnabled": False,
        "DrainStrategy": node.drain and _drain_strategy(node.drain),
        "HostVolumes": node_volumes_view(state, node.id, audience),
        "StatusUpdatedAt": node.status_changed_ns // SECOND,
    }


def _admission(state: Tables, node: Node) -> str:
    credential = state.credentials.get(node.id)
    if credential is None:
        return "management token"
    return "revoked" if credential.revoked else "own credential"


def _networking(node: Fingerprint, peer: Peer | None) -> Json:
    return {
        "Bridge": node.bridge,
        "Overlay": node.overlay,
        "Note": node.network_note,
        "Fault": node.network_fault,
        "Firewall": node.firewall.name if node.firewall else "",
        "HostNetworks": node.host_networks,
        "OverlayAddress": address_text(peer.address) if peer else "",
        "Fenced": bool(peer and peer.fence_index),
    }


def _drain_strategy(drain: Drain) -> Json:
    return {
        "Deadline": drain.spec.deadline_ns,
        "IgnoreSystemJobs": drain.spec.ignore_system_jobs,
        "MoveVolumes": drain.spec.move_volumes,
        "ForceDeadline": timestamp(drain.force_ns),
        "StartedAt": timestamp(drain.started_ns),
    }


def _last_drain(drain: Drain) -> Json:
    return {
        "Status": "draining" if drain.active else drain.stage,
        "StartedAt": timestamp(drain.started_ns),
        "UpdatedAt": timestamp(drain.updated_ns),
        "AccessorID": "",
        "Meta": drain.meta or None,
    }


def _resources(node: Fingerprint) -> Json:
    cores = node.attributes.get("cpu.numcores", "")
    return {
        "Cpu": {
            "CpuShares": node.capacity.cpu_mhz,
            "TotalCpuCores": int(cores) if cores.isdecimal() else 0,
        },
        "Memory": {"MemoryMB": node.capacity.memory_mb},
        "Disk": {"DiskMB": node.capacity.disk_mb},
        "Networks": [{"Mode": "host", "IP": node.address}] + [{"Mode": "bridge"}] * node.bridge,
        "MinDynamicPort": node.min_dynamic_port,
        "MaxDynamicPort": node.max_dynamic_port,
    }
