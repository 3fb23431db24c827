"""What the nodes with a proxy are told, each entry derived from one committed row."""

from roost.model.allocation import Allocation
from roost.model.network import INGRESS, Attachment, address_text
from roost.model.registration import Registration
from roost.model.resources import PortLease
from roost.model.routing.records import ROUTER_JOB, Certificate, Host, Routing
from roost.model.routing.site import (
    Backend,
    CertificateEntry,
    HostEntry,
    ProxySettings,
    RouterEntry,
    Site,
    Target,
    Upstream,
)
from roost.model.routing.tags import site_of
from roost.state.tables import Tables

_USUAL_PORT = 80


def settings(_: Tables, routing: Routing) -> ProxySettings:
    return ProxySettings(routing.spec.http_port, routing.spec.https_port, routing.thumbprint)


def host(_: Tables, held: Host) -> HostEntry:
    return HostEntry(held.name, held.namespace)


def certificate(_: Tables, stored: Certificate) -> CertificateEntry:
    return CertificateEntry(stored.id, stored.serial)


def site(state: Tables, registration: Registration) -> Site | None:
    if registration.parent or not state.routed_version[registration.job_index]:
        return None
    return site_of(state.versions[registration.job_index].spec)


def router_or_backend(state: Tables, allocation: Allocation) -> RouterEntry | Backend | None:
    if allocation.job == ROUTER_JOB:
        return None if allocation.ended else RouterEntry(allocation.id, allocation.node_id)
    # One that is to stop stays listed, since its last connections still need their way.
    if allocation.ended or not state.is_routed(allocation):
        return None
    upstreams = site_of(state.versions[allocation.job_index].spec).upstreams
    own = [each for each in upstreams if each.group == allocation.group]
    # A canary with tags of its own is reached by those alone, and perhaps not at all.
    if allocation.canary:
        services = state.group_of(allocation).all_services
        ports = {each.port for each in services if each.canary_tags}
        own = [each for each in own if each.is_canary or each.service_port not in ports]
    else:
        own = [each for each in own if not each.is_canary]
    place = _overlay_place(state, allocation)
    targets = (_target(state, allocation, each, place) for each in own)
    return Backend(
        id=allocation.id,
        job=allocation.job,
        node_id=allocation.node_id,
        network=place.network if place else "",
        canary=allocation.canary,
        targets=tuple(filter(None, targets)),
    )


def _overlay_place(state: Tables, allocation: Allocation) -> Attachment | None:
    """Where its default route is, by which its replies leave."""
    places = [each for each in allocation.attachments if each.network != INGRESS]
    networks = {each.network: state.networks.get(each.network) for each in places}
    ways_out = (each for each in places if (n := networks[each.network]) and not n.internal)
    return next(ways_out, places[0] if places else None)


def _target(
    state: Tables, allocation: Allocation, upstream: Upstream, place: Attachment | None
) -> Target | None:
    label, observed = upstream.service_port, allocation.observed
    leases = (*allocation.ports, *allocation.published)
    lease = next((e for e in leases if e.label == label and e.task in ("", upstream.task)), None)
    inner = upstream.port or (lease.inside if lease else int(label) if label.isdecimal() else 0)
    exposed = (each.image_port for each in (observed.tasks or {}).values())
    port = inner or min(filter(None, exposed), default=_USUAL_PORT)
    if place:
        address = address_text(place.address)
    elif (node := state.nodes.get(allocation.node_id)) is None:
        return None
    elif lease := _lease_for(allocation, lease, port):
        address, port = lease.address or node.fingerprint.address, lease.value
        if lease.address.startswith("127."):  # That would be the proxy's own node.
            return None
    elif state.group_of(allocation).has_namespace:
        return None
    else:
        address = node.fingerprint.address
    instances = [each for each in allocation.listed_services if each.task == upstream.task]
    own = [each for each in instances if each.id.endswith(f"-{label}")]
    is_ready = allocation.takes_connections or not allocation.attachments
    if own and is_ready and all(each.healthy for each in own):
        return Target(upstream.id, address, port, "serving")
    is_coming = allocation.in_catalogue and allocation.health.verdict is not False
    return Target(upstream.id, address, port, "coming" if is_coming else "out")


def _lease_for(allocation: Allocation, named: PortLease | None, port: int) -> PortLease | None:
    leases = [each for each in (named, *allocation.ports) if each and each in allocation.ports]
    return next((each for each in leases if port in (each.inside, each.value)), None)
