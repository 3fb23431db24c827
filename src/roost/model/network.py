"""Overlay networks, and the addresses and ports that are held on them.

An address is an integer here, and text only where a person or the kernel reads it.
"""

import re
from ipaddress import IPv4Network
from typing import Literal

from roost.model.ports import PortRange
from roost.model.problem import quoted
from roost.model.record import Record, Stored

NETWORK_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}")
ALIAS = re.compile(r"(?=.{1,200}$)[A-Za-z0-9_-]{1,63}(\.[A-Za-z0-9_-]{1,63})*")
INGRESS = "ingress"
EVERY_NAMESPACE = "*"
INGRESS_SUBNET = "10.207.0.0/16"
AUTOMATIC_SUBNETS = "10.208.0.0/12"
BRIDGE_SUBNET = "172.26.64.0/20"  # Each node's own, for Nomad's `bridge` mode.
DEFAULT_CLUSTER_RANGE = "198.18.0.0/15"  # Set aside for benchmarks, so seldom routed anywhere.

# Every node has these host networks, beside those that its operator names.
DEFAULT_HOST_NETWORK = "default"
LOOPBACK = "loopback"
LOOPBACK_ADDRESS = "127.0.0.1"

# The two pools in the cluster range. No network can have such a name.
NODE_POOL = "@nodes"
SERVICE_POOL = "@services"


def address_text(address: int) -> str:
    return f"{address >> 24}.{address >> 16 & 255}.{address >> 8 & 255}.{address & 255}"


def usable(subnet: str) -> range:
    """A subnet is for tasks alone: only its first and last address are kept back."""
    network = IPv4Network(subnet)
    return range(int(network.network_address) + 1, int(network.broadcast_address))


def split_cluster_range(cluster_range: str) -> dict[str, str]:
    nodes, services = IPv4Network(cluster_range).subnets()
    return {NODE_POOL: str(nodes), SERVICE_POOL: str(services)}


class OverlayNetwork(Stored, frozen=True, kw_only=True):
    name: str
    subnet: str
    vni: int
    namespace: str = ""  # Its owner. The built-in network `ingress` is the cluster's.
    shared_with: tuple[str, ...] = ()  # The other namespaces that may join it.
    internal: bool = False  # Nothing is reached through it but its own members.

    def admits(self, namespace: str) -> bool:
        allowed = (self.namespace, *self.shared_with)
        return self.name == INGRESS or namespace in allowed or EVERY_NAMESPACE in allowed


class Lease(Stored, frozen=True, kw_only=True):
    """One address of one pool: a network's subnet, or half of the cluster range.

    A freed one keeps its row, whose `modify_index` says how long it has been free. So a pool's rows
    are always its first addresses, and those after them have never been used.
    """

    pool: str
    address: int
    state: Literal["held", "quarantined", "free"]
    holder: str = ""  # An allocation's id, a node's id, or a `service_key`.
    node_id: str = ""  # Where a quarantined one may still be in use.
    until_ns: int = 0  # When a quarantine ends at the latest.
    namespace: str = ""  # Of a service's: the one that has had the name for longest.

    @property
    def key(self) -> str:
        return lease_key(self.pool, self.address)


def lease_key(pool: str, address: int) -> str:
    return f"{pool}/{address}"


def not_shared(network: str, namespace: str) -> str:
    """Why a job cannot join, and the remedy."""
    return (
        f"network {quoted(network)} belongs to another namespace; its owner can share it with "
        f"`roost network update {network} --share {namespace}`"
    )


def service_key(network: str, service: str) -> str:
    return f"{network}/{service}"


class Attachment(Record, frozen=True):
    """An allocation's place on one network."""

    network: str
    address: int
    services: tuple[str, ...] = ()  # The names that it answers to there.
    aliases: tuple[str, ...] = ()  # Those among them that may lead to it before it is ready.


class Publication(Stored, frozen=True, kw_only=True):
    """An ingress port, or a range of them. It is held while any allocation has it."""

    port: int
    job: str
    group: str
    label: str
    static: bool
    protocol: str = ""  # A dynamic one is held for both, so its number outlasts a change of this.
    count: int = 1

    @property
    def span(self) -> PortRange:
        return PortRange(self.port, self.port + self.count - 1, self.protocol)


class Peer(Stored, frozen=True, kw_only=True):
    """A node's place in the overlay. It outlasts the node's record while that has leases."""

    node_id: str
    host: str  # Where its VXLAN packets come from.
    address: int  # Its own on every network, from the cluster range.
    fence_index: int = 0  # If set, other peers drop its packets, from this index on.
    return_index: int = 0  # A fenced peer is let in once it has applied this.
    key: str = ""  # Its public key for WireGuard.


def filled_alias(alias: str, slot: int, node_name: str) -> str:
    """As one allocation answers to it. In lower case, since DNS knows no other."""
    node = re.sub(r"[^A-Za-z0-9_.-]+", "-", node_name)
    alias = alias.replace("${NOMAD_ALLOC_INDEX}", str(slot))
    alias = alias.replace("${ROOST_REPLICA}", str(slot + 1))
    return alias.replace("${node.unique.name}", node).lower()
