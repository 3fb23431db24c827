"""Rules for networks and ports."""

from collections.abc import Iterator

from roost.formats.nomad.site import Site
from roost.formats.nomad.validate.text import check_name
from roost.model.job import Network, Port
from roost.model.problem import quoted

_HIGHEST_PORT = 65535


def check_network(network: Network, site: Site) -> None:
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


def check_ports_are_distinct(group: Site) -> None:
    """A group's ports and its tasks' ports are all on one node."""
    labels: set[tuple[str, str]] = set()
    numbers: dict[tuple[str, int], Port] = {}
    for site, port in _ports(group):
        # Each task has labels of its own, beside those of the group.
        if {("", port.label), (site.task.name, port.label)} & labels:
            site.refuse("is declared more than once")
        labels.add((site.task.name, port.label))
        holder = numbers.setdefault((port.host_network, port.value), port)
        if port.value and holder is not port:
            site.wrong("value", f"port {quoted(holder.label)} has that number already")


def _ports(group: Site) -> Iterator[tuple[Site, Port]]:
    networks = group.within("networks")
    for task in group.within("tasks"):
        if task.task.resources.networks:
            networks += task.within("resources")[0].within("networks")
    for network in networks:
        for site in network.within("reserved_ports") + network.within("dynamic_ports"):
            if isinstance(site.block, Port):
                yield site, site.block
