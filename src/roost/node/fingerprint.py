"""What a node says of its machine, under Nomad's names, kept current. It probes no network."""

import asyncio
import ipaddress
import logging
import os
import platform
import signal
import socket
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path

import psutil
from msgspec.structs import replace

import roost
from roost.host import firewalls
from roost.host.errors import StartupError
from roost.host.programs import program
from roost.model.firewall import Firewall
from roost.model.node import Fingerprint
from roost.model.problem import quoted
from roost.model.resources import Resources
from roost.node.config import NodeConfig
from roost.node.drivers import available_drivers
from roost.node.drivers.driver import Offer
from roost.node.network.abilities import Abilities, probe_abilities
from roost.node.network.wireguard.support import WireGuardOffer, wireguard_offer
from roost.node.tasks.image_holds import ImageHolds
from roost.node.volumes.folders import configured_volumes
from roost.node.volumes.shared_storage import shared_paths
from roost.runner.disk import DiskFacts
from roost.runner.records import AllocationRecord

NOMAD_VERSION = "1.11.3"
"""The release whose behaviour Roost follows, for jobs that constrain `attr.nomad.version`."""

_GO_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "i686": "386", "armv7l": "arm"}
_ASSUMED_CORE_MHZ = 1000  # Many ARM machines do not tell.
_MEGABYTE = 2**20


log = logging.getLogger(__name__)

REFRESH_S = 30.0
_FIREWALL_REFRESH_S = 5.0


def fingerprint(config: NodeConfig, node_id: str, drivers: Mapping[str, Offer]) -> Fingerprint:
    """Without its disk, which `with_disk` adds. Raises StartupError."""
    system = os.uname()
    cores, core_mhz = len(os.sched_getaffinity(0)), core_frequency_mhz()
    cpu_mhz = config.cpu_mhz or cores * core_mhz
    memory_bytes = (config.memory_mb or 0) * _MEGABYTE or psutil.virtual_memory().total
    statuses = {name: driver.status() for name, driver in drivers.items()}
    attributes = {
        "cpu.arch": _GO_ARCHITECTURES.get(system.machine, system.machine),
        "cpu.frequency": str(core_mhz),
        "cpu.modelname": _cpu_model(),
        "cpu.numcores": str(cores),
        "cpu.totalcompute": str(cpu_mhz),
        "cpu.usablecompute": str(cpu_mhz),
        "kernel.arch": system.machine,
        "kernel.name": system.sysname.lower(),
        "kernel.version": system.release,
        "memory.totalbytes": str(memory_bytes),
        "nomad.version": NOMAD_VERSION,
        "os.signals": ",".join(sorted(signal.Signals.__members__)),
        "roost.version": roost.__version__,
        "unique.hostname": system.nodename,
        **_distribution(),
        **{f"driver.{name}": "1" for name, status in statuses.items() if status.detected},
        **{name: value for each in statuses.values() for name, value in each.attributes.items()},
    }
    node = Fingerprint(
        id=node_id,
        name=config.name or system.nodename,
        datacenter=config.datacenter,
        address="",
        capacity=Resources(cpu_mhz, memory_bytes // _MEGABYTE, 0),
        drivers=statuses,
        attributes={name: value for name, value in attributes.items() if value},
        meta=dict(config.meta),
        node_class=config.node_class,
        node_pool=config.node_pool,
        rolling_restarts=True,
        resolves_images=True,
        copies_as="user" if os.geteuid() else "root",
        has_rsync=bool(program("rsync")),
        volumes=configured_volumes(config.host_volumes),
        host_networks=host_network_addresses(config.host_networks),
        shared_paths=shared_paths(config.shared_paths, config.allowances.host_paths),
    )
    return at_address(node, _checked_address(config.advertise)) if config.advertise else node


def at_address(node: Fingerprint, address: str) -> Fingerprint:
    attributes = node.attributes | {"unique.network.ip-address": address}
    return replace(node, address=address, attributes=attributes)


def with_abilities(node: Fingerprint, abilities: Abilities) -> Fingerprint:
    if abilities.bridge and ":" in node.address:
        abilities = Abilities(note="its address is not IPv4; give it one with --advertise")
    bridge, overlay, note = abilities
    return replace(node, bridge=bridge, overlay=overlay, network_note=note)


def with_disk(node: Fingerprint, facts: DiskFacts) -> Fingerprint:
    attributes = node.attributes | {
        "unique.storage.bytesfree": str(facts.disk.free.bytes),
        "unique.storage.bytestotal": str(facts.disk.total.bytes),
    }
    capacity = replace(node.capacity, disk_mb=facts.offered_mb)
    return replace(node, attributes=attributes, capacity=capacity, disk_pressure=facts.pressure)


@cache  # Where only the current frequency is known, the node's capacity must not follow it.
def core_frequency_mhz() -> int:
    with suppress(OSError, NotImplementedError):
        if frequency := psutil.cpu_freq():
            return round(frequency.max or frequency.current) or _ASSUMED_CORE_MHZ
    return _ASSUMED_CORE_MHZ


def _checked_address(text: str) -> str:
    with suppress(ValueError):
        if not (address := ipaddress.ip_address(text)).is_unspecified:
            return str(address)
    raise StartupError(f"--advertise needs the IP address that reaches this node, not {text!r}")


def _cpu_model() -> str:
    with Path("/proc/cpuinfo").open(errors="replace") as lines:
        names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
        return next(names, "")


def _distribution() -> dict[str, str]:
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        return {}
    return {"os.name": release["ID"], "os.version": release.get("VERSION_ID", "")}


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


class Facts:
    def __init__(self, config: NodeConfig, node_id: str, images: ImageHolds) -> None:
        """Raises StartupError."""
        self._config, self._node_id, self._images = config, node_id, images
        self.drivers = available_drivers(config, images)
        self.measured = fingerprint(config, node_id, self.drivers)
        self._abilities = probe_abilities()
        self._wireguard = self._wireguard_offer()
        self._firewall: Firewall | None = None

    def applied_to(self, node: Fingerprint, disk: DiskFacts) -> Fingerprint:
        """Its address, meta and pool come from elsewhere, and stay."""
        fresh = replace(
            self.measured,
            meta=node.meta,
            node_pool=node.node_pool,
            firewall=self._firewall,
            wireguard_key=self._wireguard.public_key,
            wireguard_note=self._wireguard.note,
        )
        return with_disk(with_abilities(at_address(fresh, node.address), self._abilities), disk)

    async def keep_current(
        self, records: Mapping[str, AllocationRecord], refreshed: Callable[[], None]
    ) -> None:
        complaint = ""
        while True:
            await asyncio.sleep(REFRESH_S)
            try:
                await self.refresh(records)
            except (StartupError, OSError) as error:
                if str(error) != complaint:
                    log.warning("this node goes on describing itself as it was: %s", error)
                complaint = str(error)
            else:
                complaint = ""
            refreshed()

    async def follow_firewall(self, changed: Callable[[], None]) -> None:
        while True:
            found = None if os.geteuid() else await asyncio.to_thread(firewalls.active)
            if found != self._firewall:
                self._firewall = found
                changed()
            await asyncio.sleep(_FIREWALL_REFRESH_S)

    async def refresh(self, records: Mapping[str, AllocationRecord]) -> None:
        """What tasks rely on is not withdrawn, for the server would stop system jobs that run."""
        found = await asyncio.to_thread(available_drivers, self._config, self._images)
        live = (each for each in records.values() if not each.has_ended)
        in_use = {task.driver for each in live for task in each.group.tasks}
        self.drivers |= {n: d for n, d in found.items() if d.status().detected or n not in in_use}
        if not self._abilities.overlay:
            abilities = await asyncio.to_thread(probe_abilities)
            if abilities.bridge or not self._abilities.bridge:
                self._abilities = abilities
        self.measured = await asyncio.to_thread(
            fingerprint, self._config, self._node_id, self.drivers
        )
        offer = await asyncio.to_thread(self._wireguard_offer)
        if offer.public_key or not self._wireguard.public_key:
            self._wireguard = offer

    def _wireguard_offer(self) -> WireGuardOffer:
        can_join = self._abilities.overlay
        return (
            wireguard_offer(self._config.data_dir, self._node_id) if can_join else WireGuardOffer()
        )
