"""Instances of services."""

from roost.api.views import Json
from roost.api.views.fields import indexes, job_fields
from roost.server.catalogue import Entry
from roost.state.committed import Committed


def entry_view(state: Committed, entry: Entry) -> Json:
    allocation, service = entry
    node = state.nodes.get(allocation.node_id)
    return {
        "ID": service.id,
        "ServiceName": service.name,
        **job_fields(allocation.job),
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
        **indexes(allocation),
    }
