"""Instances of services."""

from roost.api.views import Json
from roost.model.registration import split_job_key
from roost.server.catalogue import Entry
from roost.state.committed import Committed


def entry_view(state: Committed, entry: Entry) -> Json:
    allocation, service = entry
    node = state.nodes.get(allocation.node_id)
    return {
        "ID": service.id,
        "ServiceName": service.name,
        "Namespace": entry.namespace,
        "JobID": split_job_key(allocation.job)[1],
        "AllocID": allocation.id,
        "NodeID": allocation.node_id,
        "NodeName": allocation.node_name,
        "Datacenter": node.fingerprint.datacenter if node else "",
        "Address": service.address,
        "Port": service.port,
        "Tags": entry.tags,
        "Meta": entry.meta,
        "Provider": service.provider,
        "Healthy": service.healthy,
        "CreateIndex": allocation.create_index,
        "ModifyIndex": allocation.modify_index,
    }
