"""Overlay networks, with who holds each address."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from operator import attrgetter

from roost.api.slicing import encoded_list, paced
from roost.api.views import Json
from roost.api.views.fields import job_fields, stamps, timestamp
from roost.core.controllers.fences import OVERLAY, Fences
from roost.core.network import pools
from roost.model.allocation import Allocation
from roost.model.network import INGRESS, Lease, OverlayNetwork, Publication, address_text, usable
from roost.server.overlay import service_entries
from roost.state.tables import Tables


def network_stub(state: Tables, network: OverlayNetwork) -> Json:
    return {
        "Name": network.name,
        "Namespace": network.namespace,
        "SharedWith": network.shared_with,
        "Internal": network.internal,
        "Subnet": network.subnet,
        "Size": len(usable(network.subnet)),
        "Free": pools.free_count(state, network.name),
        "Held": state.lease_counts[network.name, "held"],
        "Quarantined": state.lease_counts[network.name, "quarantined"],
        **({"Error": error} if (error := state.error_of(Fences.name, OVERLAY)) else {}),
        **stamps(network),
    }


async def network_view(
    state: Tables, network: OverlayNetwork, shows: Callable[[str], bool] | None = None
) -> Json:
    """As of the call. Its rows are picked at once and then encoded in slices, between commits.

    With `shows`, it has the leases, ports and services of only the jobs that this accepts.
    """
    stub = network_stub(state, network)
    addresses = {e.name: e.address for e in service_entries(state) if e.network == network.name}
    publications = list(state.publications) if network.name == INGRESS else []
    leases = [each for each in state.leases_in_pool[network.name] if each.state != "free"]
    if shows:
        publications = [each for each in publications if shows(each.job)]
        leases = [each for each in leases if shows(state.allocations[each.holder].job)]
        joined = (each for lease in leases for each in state.allocations[lease.holder].attachments)
        names = {name for each in joined if each.network == network.name for name in each.services}
        addresses = {name: address for name, address in addresses.items() if name in names}
    ports = list(map(_port_view, sorted(publications, key=attrgetter("port"))))
    leases.sort(key=attrgetter("address"))
    held = [(each, state.allocations[each.holder]) for each in leases]

    replicas = defaultdict(list)
    async for part in paced(held):
        for lease, holder in part:
            for name in _served_by(holder, network.name):
                replicas[name].append(address_text(lease.address))
    services = [
        {"Name": name, "Address": address_text(address), "Replicas": replicas[name]}
        for name, address in sorted(addresses.items())
    ]
    listed = await encoded_list(held, lambda each: _lease_view(*each))
    return stub | {"Services": services, "Ports": ports, "Leases": listed}


def _served_by(allocation: Allocation, network: str) -> Iterator[str]:
    for attachment in allocation.attachments if allocation.takes_connections else ():
        if attachment.network == network:
            yield from attachment.services


def _lease_view(lease: Lease, holder: Allocation) -> Json:
    return {
        "Address": address_text(lease.address),
        "State": lease.state,
        "QuarantinedUntil": timestamp(lease.until_ns),
        "AllocID": holder.id,
        **job_fields(holder.job),
        "TaskGroup": holder.group,
        "Slot": holder.slot,
        "DesiredStatus": holder.desired,
        "ClientStatus": holder.observed.status,
        "NodeID": holder.node_id,
        "NodeName": holder.node_name,
    }


def _port_view(publication: Publication) -> Json:
    return {
        "Port": publication.port,
        "Count": publication.count,
        "Protocol": publication.protocol,
        "Static": publication.static,
        **job_fields(publication.job),
        "TaskGroup": publication.group,
        "Label": publication.label,
    }
