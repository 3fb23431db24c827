"""Finds the node's address on each host network that its operator has named."""

import socket
from collections.abc import Mapping
from ipaddress import IPv4Address, IPv4Network

import psutil

from roost.host.errors import StartupError
from roost.model.problem import quoted


def host_network_addresses(places: Mapping[str, str]) -> dict[str, str]:
    """Each place is a subnet, an address or an interface's name. Raises StartupError."""
    held = {
        interface: [each.address for each in addresses if each.family == socket.AF_INET]
        for interface, addresses in psutil.net_if_addrs().items()
    }
    return {name: _address(name, place, held) for name, place in places.items()}


def _address(name: str, place: str, held: Mapping[str, list[str]]) -> str:
    try:
        subnet = IPv4Network(place, strict=False)
    except ValueError:
        found = held.get(place, [])
        lack = (
            f"the interface {place} has no IPv4 address"
            if place in held
            else f"{quoted(place)} is neither an IPv4 subnet nor an interface of this machine"
        )
    else:
        found = [each for own in held.values() for each in own if IPv4Address(each) in subnet]
        lack = f"this machine has no address in {subnet}"
    if not found:
        raise StartupError(f"--host-network {name}: {lack}")
    return found[0]
