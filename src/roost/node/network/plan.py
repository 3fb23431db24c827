"""All that a node's kernel should hold, as a value computed from what the runner asks for.

Tasks send everything to their gateway, which is the node's own address in the cluster range. The
node routes it back onto the network's bridge: to a local task, or through the tunnel to the node
that has the member. So both directions of every connection pass both nodes' connection tracking,
which undoes a service's translation without hiding the caller and without `br_netfilter`.

A task's interfaces lead to separate destinations, so a reply leaves where its request came in: a
network's subnet and services, the nodes' addresses for `ingress`, and all else for the first
that is not internal.

Encrypted, the tunnels are the same, but they lead to the peers' addresses on the WireGuard device.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Network, ip_address
from typing import NamedTuple

from roost.model.encryption import SENDING_ENCRYPTED
from roost.model.network import (
    BRIDGE_SUBNET,
    DEFAULT_CLUSTER_RANGE,
    INGRESS,
    NODE_POOL,
    SERVICE_POOL,
    address_text,
    split_cluster_range,
    usable,
)
from roost.model.overlay import Member, Overlay, PeerEntry
from roost.model.ports import HostPort, PortRange
from roost.model.routing.site import Backend as RoutedBackend
from roost.node.network.directory import Directory, Scope
from roost.node.network.names import Names, mac_of
from roost.node.network.ports import Backend, Forward, PortFronts, port_fronts
from roost.runner.events import Namespace, Wire

BRIDGE_GATEWAY = usable(BRIDGE_SUBNET)[0]
LOCAL = "@bridge"  # The segment of `bridge` mode. No network can have such a name.
_WIREGUARD = "@wireguard"
_WIREGUARD_BLOCK = IPv4Address("246.0.0.0")  # Reserved, so no network or LAN has any of it.


class Segment(NamedTuple):
    """One network's links on this node."""

    subnet: str
    vni: int
    gateway: int
    bridge: str
    tunnel: str = ""
    isolated: bool = False  # Its bridge passes nothing from port to port.
    internal: bool = False  # Tasks reach nothing through it but its own members and services.
    source: str = ""  # The node's address on the WireGuard device, if the tunnel goes through that.
    is_narrow: bool = False  # Its MTU leaves room for WireGuard.


class Interface(NamedTuple):
    veth: str
    segment: Segment
    address: int
    routes: frozenset[str]


class Route(NamedTuple):
    link: str
    destination: str


class Neighbour(NamedTuple):
    link: str
    address: str
    mac: str


class Remote(NamedTuple):
    """Where a tunnel sends the frames for another node."""

    link: str
    mac: str
    host: str


Entry = Route | Neighbour | Remote


class ServiceFront(NamedTuple):
    """Any port of a service's address, for the tasks on one bridge."""

    address: str
    bridge: str
    callers: tuple[str, ...] = ()  # If set, for these alone: the name means another job to others.


class WireGuardPeer(NamedTuple):
    node_id: str
    address: str  # On the device.
    host: str


class WireGuardPlan(NamedTuple):
    address: str
    route: Route  # To all peers' addresses on the device.
    peers: dict[str, WireGuardPeer]  # By key.
    is_preparing: bool


@dataclass
class Plan:
    host: str
    node_range: str
    service_range: str
    subnets: list[str]  # Of every network, on this node or not.
    vnis: list[int]
    segments: dict[str, Segment] = field(default_factory=dict)  # By network.
    peers: list[str] = field(default_factory=list)  # The addresses whose packets are taken.
    wireguard: WireGuardPlan | None = None
    entries: dict[str, set[Entry]] = field(default_factory=dict)  # By network.
    interfaces: dict[str, tuple[Interface, ...]] = field(default_factory=dict)  # By allocation.
    services: dict[ServiceFront, list[str]] = field(default_factory=dict)
    ports: PortFronts = field(default_factory=dict)
    conflicts: tuple[HostPort, ...] = ()  # The ports that are left to the machine.
    published: PortFronts = field(default_factory=dict)  # Where ingress ports end on this node.
    gate: int = 0  # The index of the link that lets callers through to those ports.
    hairpins: set[str] = field(default_factory=set)  # Tasks that may be balanced to themselves.
    has_routes: bool = False
    routed: set[tuple[str, int]] = field(
        default_factory=set
    )  # Where proxies call this node's tasks.


def places(namespace: Namespace) -> list[tuple[str, int]]:
    """The network and address of each of its interfaces."""
    own = [(LOCAL, namespace.bridge_address)] if namespace.bridge_address else []
    return own + [(each.network, each.address) for each in namespace.attachments]


def needed_networks(wire: Wire) -> set[str]:
    joined = {network for each in wire.namespaces for network, _ in places(each)}
    publishes = wire.overlay and any(each.ingress for each in wire.overlay.members)
    routed = {each.network for each in _routed_backends(wire.overlay)}
    return joined | routed | ({INGRESS} if publishes or routed else set())


def _routed_backends(view: Overlay | None) -> list[RoutedBackend]:
    """A proxy calls one over its network, and the replies come back over `ingress`."""
    return [each for each in view.backends if each.network] if view and view.routers else []


def possible_segments(view: Overlay | None, names: Names, host: str) -> dict[str, Segment]:
    segments = {LOCAL: Segment(BRIDGE_SUBNET, 0, BRIDGE_GATEWAY, names.bridge(0))}
    own = [each.address for each in (view.peers if view else ()) if each.node_id == names.node_id]
    if not (view and own):
        return segments
    encrypts = view.encryption in SENDING_ENCRYPTED and _can_tunnel(host)
    source = _on_wireguard(own[0]) if encrypts else ""
    # Not sooner: a node that is a stage behind must be able to deliver what its tasks still send.
    is_narrow = encrypts and view.encryption == "on"
    for each in view.networks:
        tunnel = names.tunnel(each.vni) if _can_tunnel(host) else ""
        bridge, is_ingress = names.bridge(each.vni), each.name == INGRESS
        internal = each.internal or is_ingress
        segments[each.name] = Segment(
            each.subnet, each.vni, own[0], bridge, tunnel, is_ingress, internal, source, is_narrow
        )
    return segments


def members_in_reach(view: Overlay, node_id: str, host: str) -> list[Member]:
    nodes = {node_id, *_peers_in_reach(view, node_id, host)}
    return [each for each in view.members if each.node_id in nodes]


def plan_for(wire: Wire, segments: Mapping[str, Segment], names: Names, host: str) -> Plan:
    """Leaves out each namespace that needs a segment which is not among these."""
    view = wire.overlay or Overlay(cluster_range=DEFAULT_CLUSTER_RANGE)
    halves = split_cluster_range(view.cluster_range)
    subnets = [BRIDGE_SUBNET, *sorted(each.subnet for each in view.networks)]
    vnis = sorted(each.vni for each in view.networks)
    plan = Plan(host, halves[NODE_POOL], halves[SERVICE_POOL], subnets, vnis, dict(segments))
    peers = _peers_in_reach(view, names.node_id, host)
    _add_remotes(plan, view, peers)
    if view.encryption != "off" and any(each.tunnel for each in segments.values()):
        _add_wireguard(plan, view, peers, names)
    forwards: list[Forward] = []
    for namespace in wire.namespaces:
        if all(network in segments for network, _ in places(namespace)):
            _add_namespace(plan, namespace, view, names)
            forwards += mapped_ports(plan, namespace)
    members = members_in_reach(view, names.node_id, host)
    _add_services(plan, view, Directory(view, members), names.node_id)
    if INGRESS in segments:
        forwards += _add_ingress(plan, view, members, names.node_id)
    plan.ports = port_fronts(forwards)
    routed = _routed_backends(view)
    own = (
        each for backend in routed if backend.node_id == names.node_id for each in backend.targets
    )
    plan.has_routes, plan.routed = bool(routed), {(each.address, each.port) for each in own}
    return plan


def covers_host(segment: Segment, host: str) -> bool:
    return bool(host) and ip_address(host) in IPv4Network(segment.subnet)


def wireguard_subnet(node_range: str) -> str:
    nodes = IPv4Network(node_range)
    return f"{_on_wireguard(int(nodes.network_address))}/{nodes.prefixlen}"


def _can_tunnel(host: str) -> bool:
    return "." in host and ":" not in host and not IPv4Address(host).is_loopback


def _peers_in_reach(view: Overlay, node_id: str, host: str) -> dict[str, PeerEntry]:
    others = (each for each in view.peers if each.node_id != node_id and each.host != host)
    usable_peers = (each for each in others if not each.fenced and _can_tunnel(each.host))
    return {each.node_id: each for each in usable_peers} if _can_tunnel(host) else {}


def _add_remotes(plan: Plan, view: Overlay, peers: Mapping[str, PeerEntry]) -> None:
    if view.encryption != "on":
        plan.peers = sorted({each.host for each in peers.values()})
    for network, segment in plan.segments.items():
        # Each agent on a machine has the subnet of `bridge` mode, so that is routed by address.
        routes = [] if network == LOCAL else [segment.subnet]
        routes += [plan.node_range] if network == INGRESS else []
        plan.entries[network] = {Route(segment.bridge, each) for each in routes}
    remote = [
        (attachment.network, attachment.address, peers[member.node_id])
        for member in view.members
        if member.node_id in peers
        for attachment in member.attachments
    ]
    remote += ((INGRESS, each.address, each) for each in peers.values())
    for network, address, peer in remote:
        if found := plan.segments.get(network):
            mac = mac_of(peer.address)
            neighbour = Neighbour(found.bridge, address_text(address), mac)
            host = _on_wireguard(peer.address) if found.source else peer.host
            plan.entries[network] |= {neighbour, Remote(found.tunnel, mac, host)}


def _add_wireguard(plan: Plan, view: Overlay, peers: Mapping[str, PeerEntry], names: Names) -> None:
    """While it is fenced itself it has no peers, so it greets them anew when it is let in."""
    own = next(each for each in view.peers if each.node_id == names.node_id)
    by_key = {
        each.key: WireGuardPeer(each.node_id, _on_wireguard(each.address), each.host)
        for each in peers.values()
        if each.key and not own.fenced
    }
    address = _on_wireguard(own.address)
    route = Route(names.wireguard, wireguard_subnet(plan.node_range))
    plan.wireguard = WireGuardPlan(address, route, by_key, view.encryption == "preparing")
    plan.entries[_WIREGUARD] = {route}
    plan.peers += sorted(each.address for each in by_key.values())


def _on_wireguard(node_address: int) -> str:
    """The node's own address will not do, since that is routed to the bridge of `ingress`."""
    return address_text(int(_WIREGUARD_BLOCK) | node_address & 0xFFFFFF)


def _add_namespace(plan: Plan, namespace: Namespace, view: Overlay, names: Names) -> None:
    interfaces, way_out = [], _way_out(plan, namespace)
    for position, (network, address) in enumerate(places(namespace)):
        segment, text = plan.segments[network], address_text(address)
        routes = frozenset(
            ["0.0.0.0/0"] if position == way_out else _destinations(plan, network, view)
        )
        interfaces.append(Interface(names.veth(namespace.id, position), segment, address, routes))
        plan.entries[network].add(Neighbour(segment.bridge, text, mac_of(address)))
        if network == LOCAL:
            plan.entries[network].add(Route(segment.bridge, f"{text}/32"))
    plan.interfaces[namespace.id] = tuple(interfaces)


def _way_out(plan: Plan, namespace: Namespace) -> int:
    """The interface with the default route. One that has no way out needs it for its replies."""
    segments = (plan.segments[network] for network, _ in places(namespace))
    return next((position for position, each in enumerate(segments) if not each.internal), 0)


def mapped_ports(plan: Plan, namespace: Namespace) -> Iterator[Forward]:
    """They lead to where the replies will leave."""
    _, address = places(namespace)[_way_out(plan, namespace)]
    for lease in namespace.ports:
        backend = Backend(address_text(address), lease.inside - lease.value)
        yield Forward(lease.address or plan.host, lease.span, backend)


def _destinations(plan: Plan, network: str, view: Overlay) -> Iterator[str]:
    if network == INGRESS:
        yield plan.node_range
    else:
        yield plan.segments[network].subnet
        yield from (f"{address_text(s.address)}/32" for s in view.services if s.network == network)


def _add_services(plan: Plan, view: Overlay, directory: Directory, node_id: str) -> None:
    callers = defaultdict[str, dict[Scope, list[str]]](dict)  # By network.
    for member in (each for each in view.members if each.node_id == node_id):
        for each in member.attachments:
            address = address_text(each.address)
            callers[each.network].setdefault(directory.scope_of(member.job), []).append(address)
            if each.services:
                plan.hairpins.add(address)
    for service in (each for each in view.services if each.network in plan.segments):
        network, name = service.network, service.name
        front = ServiceFront(address_text(service.address), plan.segments[network].bridge)
        audiences: dict[Scope, list[str]] = {Scope(""): []}
        if directory.is_contested(network, name):
            audiences = callers[network]
        for scope, addresses in audiences.items():
            if replicas := directory.replicas(scope, network, name):
                plan.services[front._replace(callers=tuple(sorted(addresses)))] = sorted(replicas)


def _add_ingress(plan: Plan, view: Overlay, in_reach: list[Member], node_id: str) -> list[Forward]:
    serving_ids = {each.id for each in in_reach if each.serving}
    forwards, ends = [], []
    for member in view.members:
        for span, backend in _publications(member):
            forwards.append(Forward("", span, backend if member.id in serving_ids else None))
            if member.node_id == node_id:
                inner = span._replace(
                    first=span.first + backend.shift, last=span.last + backend.shift
                )
                ends.append(Forward(backend.address, inner, None))
    plan.published = port_fronts(ends)
    return forwards


def _publications(member: Member) -> Iterator[tuple[PortRange, Backend]]:
    for attachment in member.attachments:
        for each in member.ingress if attachment.network == INGRESS else ():
            shift = each.to - each.port if each.to > 0 else 0
            yield each.span, Backend(address_text(attachment.address), shift)
