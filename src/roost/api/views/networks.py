"""Overlay networks, with who holds each address."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator
from operator import attrgetter

import msgspec

from roost.api.views import Json
from roost.api.views.times import stamps, timestamp
from roost.core.network import pools
from roost.model.allocation import Allocation
from roost.model.network import (
    INGRESS,
    SERVICE_POOL,
    Lease,
    OverlayNetwork,
    Publication,
    address_text,
    service_key,
    usable,
)
from roost.model.registration import split_job_key
from roost.state.tables import Tables

_LEASES_PER_SLICE = 500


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
        **stamps(network),
    }


async def network_view(
    state: Tables, network: OverlayNetwork, shows: Callable[[str], bool] | None = None
) -> Json:
    """As of the call. Its rows are picked at once and then encoded in slices, between commits.

    With `shows`, it has the leases, ports and services of only the jobs that this accepts.
    """
    stub, addresses = network_stub(state, network), _service_addresses(state, network.name)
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
    holders = [state.allocations[each.holder] for each in leases]

    encoded, replicas = [], defaultdict(list)
    for start in range(0, len(leases), _LEASES_PER_SLICE):
        part = slice(start, start + _LEASES_PER_SLICE)
        views = list(map(_lease_view, leases[part], holders[part]))
        encoded.append(msgspec.json.encode(views)[1:-1])
        for view, holder in zip(views, holders[part], strict=True):
            for name in _served_by(holder, network.name):
                replicas[name].append(view["Address"])
        await asyncio.sleep(0)

    services = [
        {"Name": name, "Address": address_text(address), "Replicas": replicas[name]}
        for name, address in sorted(addresses.items())
    ]
    listed = msgspec.Raw(b"[%b]" % b",".join(encoded))
    return stub | {"Services": services, "Ports": ports, "Leases": listed}


def _service_addresses(state: Tables, network: str) -> dict[str, int]:
    prefix = service_key(network, "")
    leases = (each for each in state.leases_in_pool[SERVICE_POOL] if each.holder.startswith(prefix))
    return {each.holder.removeprefix(prefix): each.address for each in leases}


def _served_by(allocation: Allocation, network: str) -> Iterator[str]:
    for attachment in allocation.attachments if allocation.takes_connections else ():
        if attachment.network == network:
            yield from attachment.services


def _lease_view(lease: Lease, holder: Allocation) -> Json:
    namespace, job_id = split_job_key(holder.job)
    return {
        "Address": address_text(lease.address),
        "State": lease.state,
        "QuarantinedUntil": timestamp(lease.until_ns),
        "AllocID": holder.id,
        "Namespace": namespace,
        "JobID": job_id,
        "TaskGroup": holder.group,
        "Slot": holder.slot,
        "DesiredStatus": holder.desired,
        "ClientStatus": holder.status,
        "NodeID": holder.node_id,
        "NodeName": holder.node_name,
    }


def _port_view(publication: Publication) -> Json:
    namespace, job_id = split_job_key(publication.job)
    return {
        "Port": publication.port,
        "Count": publication.count,
        "Protocol": publication.protocol,
        "Static": publication.static,
        "Namespace": namespace,
        "JobID": job_id,
        "TaskGroup": publication.group,
        "Label": publication.label,
    }
