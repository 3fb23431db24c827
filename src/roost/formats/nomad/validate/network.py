"""Rules for networks and ports."""

import re
from collections import defaultdict
from collections.abc import Iterator
from ipaddress import IPv4Address, ip_address

from roost.formats.nomad.site import Site
from roost.formats.nomad.validate.text import REFERENCE, check_name
from roost.model.job import Dns, Network, Port, Task
from roost.model.limits import over_limit
from roost.model.network import ALIAS, INGRESS, NETWORK_NAME, filled_alias
from roost.model.ports import PROTOCOLS, PortRange, clashes
from roost.model.problem import did_you_mean, quoted

_HIGHEST_PORT = 65535
_MOST_PORTS = len(PROTOCOLS) * _HIGHEST_PORT  # In one job.
_OVERLAY = "overlay/"
_HOSTNAME = re.compile(r"[A-Za-z0-9_]([A-Za-z0-9_.-]{0,62}[A-Za-z0-9_])?")


def check_network(network: Network, site: Site) -> None:
    if network.mode == _OVERLAY + INGRESS:
        site.wrong("mode", 'a group joins that network by a port with host_network = "ingress"')
    elif network.mode.startswith(_OVERLAY):
        rule = 'a network\'s name is up to 63 letters, digits, "_", "." and "-"'
        site.matches("mode", _OVERLAY + NETWORK_NAME.pattern, rule)
    if network.hostname and not _HOSTNAME.fullmatch(REFERENCE.sub("x", network.hostname)):
        site.wrong("hostname", "it must be up to 64 letters, digits, and inner dots and hyphens")
    _check_aliases(network, site)
    if network.address:
        _check_address(network, site)
    for field in ("reserved_ports", "dynamic_ports"):
        for port in site.within(field):
            check_name(port, "label")
            port.between("to", -1, _HIGHEST_PORT)  # -1 means "the same as on the node".
    for port in site.within("reserved_ports"):
        port.between("value", 1, _HIGHEST_PORT)
    for index, dynamic in enumerate(network.dynamic_ports):
        if dynamic.value:
            complaint = "is set on a dynamic port; in JSON, a static one goes in ReservedPorts"
            site.error("dynamic_ports", complaint, index, "Value")


def _check_address(network: Network, site: Site) -> None:
    group = site.group
    try:
        IPv4Address(network.address)
    except ValueError:
        site.wrong("address", "it must be an IPv4 address")
    if not network.mode.startswith(_OVERLAY):
        site.error("address", "is for overlay networks only")
    if group.count > 1 or site.job.on_every_node:
        site.error("address", "is one replica's, and the group has several")
    if any(e and (e.canary or e.order == "start-first") for e in (group.update, group.rollback)):
        site.error("address", "is one replica's, so an update must stop the old one first")


def _check_aliases(network: Network, site: Site) -> None:
    if network.aliases and not network.mode.startswith(_OVERLAY):
        site.error("aliases", 'needs the mode "overlay/NAME", since names belong to a network')
    for index, alias in enumerate(network.aliases):
        sample = filled_alias(alias, 0, "node")
        if "${" in sample:
            known = "${NOMAD_ALLOC_INDEX}, ${ROOST_REPLICA} and ${node.unique.name}"
            site.error("aliases", f"is {quoted(alias)}; it can refer only to {known}", index)
        elif not ALIAS.fullmatch(sample):
            rule = 'parts of up to 63 letters, digits, "_" and "-", joined by dots, and 200 in all'
            site.error("aliases", f"is {quoted(alias)}; it must be {rule}", index)


def check_dns(dns: Dns, site: Site) -> None:
    """Each value becomes one word of a resolv.conf."""
    for index, server in enumerate(dns.servers):
        if not REFERENCE.search(server) and not _is_address(server):
            site.error("servers", f"is {quoted(server)}; it must be an IP address", index)
    for field in ("searches", "options"):
        for index, word in enumerate(getattr(dns, field)):
            if not word or " " in word or not word.isprintable():
                site.error(field, f"is {quoted(word)}; it must be one word", index)


def _is_address(text: str) -> bool:
    try:
        ip_address(text)
    except ValueError:
        return False
    return text.isprintable() and " " not in text  # An IPv6 zone may be any text.


def check_port(port: Port, site: Site) -> None:
    if not (NETWORK_NAME.fullmatch(port.host_network) or REFERENCE.fullmatch(port.host_network)):
        site.wrong("host_network", "it must be a name, or one reference such as ${meta.uplink}")
    if port.protocol not in ("", *PROTOCOLS):
        site.wrong("protocol", 'it must be "tcp" or "udp"; leave it out for both')
    if port.count != 1 and not port.value:
        site.error("count", "is for a range of ports, which needs static: the first of them")
    elif port.count != 1:
        site.between("count", 1, max(1, _HIGHEST_PORT + 1 - max(port.value, port.to)))
    if not port.is_ingress:
        return
    if site.in_task:
        site.wrong("host_network", "that is for the ports of a group's network")
    elif not site.group.declares_namespace:
        site.wrong("host_network", 'that needs the network mode "bridge" or "overlay/NAME"')
    if not port.to:
        site.refuse("is an ingress port, so it needs to or static: the port that the task opens")
    if port.ignore_collision:
        site.error("ignore_collision", "is not for an ingress port, which has a single owner")


def check_modes_agree(group: Site) -> None:
    """A group's tasks share one network namespace, which only overlays can join together."""
    if not group.group.declares_namespace:
        return
    networks = group.group.networks
    first = networks[0].mode or "host"
    for index, site in enumerate(group.within("networks")[1:], 1):
        network = networks[index]
        if not (first.startswith(_OVERLAY) and network.mode.startswith(_OVERLAY)):
            rule = "only overlay networks can be combined"
            site.refuse(f"follows one with the mode {quoted(first)}; {rule}")
        elif any(each.mode == network.mode for each in networks[:index]):
            site.wrong("mode", "the group joins that network already")
        for field in ("hostname", "dns"):
            if getattr(network, field) and any(getattr(e, field) for e in networks[:index]):
                site.error(field, "is set by an earlier network, and the group has only one")


def check_ingress_ports_are_distinct(job: Site) -> None:
    """An ingress port is open on every node, so no group has its number in any other way."""
    ports = [(site, port) for group in job.within("groups") for site, port in _ports(group)]
    if (total := sum(port.count for _, port in ports)) > _MOST_PORTS:
        job.refuse(over_limit("has a count of ports that", total, _MOST_PORTS))
    for (other_site, other), (site, port), _ in clashes(_static(ports)):
        reported = other_site.group is site.group and other.host_network == port.host_network
        if (port.is_ingress or other.is_ingress) and not reported:
            holder = f"port {quoted(other.label)} of group {quoted(other_site.group.name)}"
            site.wrong("value", f"{holder} has that number, and ingress takes it on every node")


def check_ports_are_distinct(group: Site) -> None:
    """A group's ports and its tasks' ports are all on one node."""
    labels: set[tuple[str, str]] = set()
    by_network = defaultdict(list)
    for site, port in _ports(group):
        # Each task has labels of its own, beside those of the group.
        if {("", port.label), (site.task.name, port.label)} & labels:
            site.refuse("is declared more than once")
        labels.add((site.task.name, port.label))
        by_network[port.host_network].append((site, port))
    for ports in by_network.values():
        for (_, holder), (site, _), _ in clashes(_static(ports)):
            site.wrong("value", f"port {quoted(holder.label)} has that number already")


def _static(ports: list[tuple[Site, Port]]) -> list[tuple[tuple[Site, Port], PortRange]]:
    return [((site, port), port.span) for site, port in ports if port.value]


def check_images_ports(group: Site) -> None:
    """What `ports` and `port_map` name exists, and no two images open the same port."""
    openers: dict[int, Task] = {}
    for site in group.within("tasks"):
        task = site.task
        if not task.wants_bridge:
            continue
        _check_port_labels(task, site)
        for owner, port in group.group.ports:
            if owner == task.name or (not owner and port.label in task.port_labels):
                to = group.group.mapped_to(owner, port)
                number = to if to > 0 else port.value
                if number and (other := openers.setdefault(number, task)) is not task:
                    site.warn(
                        "config",
                        f"maps {quoted(port.label)} to port {number}, which task"
                        f" {quoted(other.name)} has too; a group's images share one network"
                        " namespace, so only one of them can listen there",
                    )


def _check_port_labels(task: Task, site: Site) -> None:
    labels = {port.label for owner, port in site.group.ports if owner in ("", task.name)}
    for label in dict.fromkeys(task.port_labels):
        if label not in labels:
            key = "port_map" if label in task.port_map else "ports"
            complaint = f"names {quoted(label)}, but no network has that port"
            # Nomad runs the task all the same, unless the port is what it needs to map.
            is_harmless = key == "port_map" or site.group.declares_namespace
            report = site.warn if is_harmless else site.error
            report("config", complaint + did_you_mean(label, labels), key)
    given = task.config.get("port_map")
    for block in given if isinstance(given, list) else [given]:
        for label in block if isinstance(block, dict) else ():
            if not 0 < task.port_map.get(label, 0) <= _HIGHEST_PORT:
                complaint = f"must map {quoted(label)} to a number from 1 to {_HIGHEST_PORT}"
                site.error("config", complaint, "port_map")


def _ports(group: Site) -> Iterator[tuple[Site, Port]]:
    networks = group.within("networks")
    for task in group.within("tasks"):
        if task.task.resources.networks:
            networks += task.within("resources")[0].within("networks")
    for network in networks:
        for site in network.within("reserved_ports") + network.within("dynamic_ports"):
            if isinstance(site.block, Port):
                yield site, site.block
