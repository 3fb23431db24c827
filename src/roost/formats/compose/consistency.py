"""Checks across a project's parts: what is named is defined, and no two settings disagree."""

from collections.abc import Iterator, Mapping

from roost.formats.compose.project import Place
from roost.formats.compose.report import Report
from roost.formats.compose.schema import SECTIONS
from roost.formats.compose.tree import Node
from roost.model.cycles import cycles
from roost.model.problem import did_you_mean, quoted

# A setting, and its twin under `deploy`.
_TWINS = {
    "scale": ("replicas",),
    "cpus": ("resources", "limits", "cpus"),
    "mem_limit": ("resources", "limits", "memory"),
    "mem_reservation": ("resources", "reservations", "memory"),
    "pids_limit": ("resources", "limits", "pids"),
}
_SOURCES = {"configs": ("file", "environment", "content"), "secrets": ("file", "environment")}
_CREATION_KEYS = ("driver", "driver_opts", "labels")


def check(root: Node, inactive: Mapping[str, Node], report: Report) -> None:
    """`inactive` has the services that no chosen profile enables."""
    services = root.entries("services")
    for service in services.values():
        _check_service(service, report)
        for section, name, place in _references(service):
            if name not in (defined := root.entries(section)):
                complaint = f"the top-level {quoted(section)} has no {quoted(name)}"
                report.error(place, complaint + did_you_mean(name, defined))
        for name, dependency in service.entries("depends_on").items():
            if name in inactive and dependency.get("required"):
                profile = quoted(inactive[name].items("profiles")[0].value)
                complaint = f"the service {quoted(name)} is off unless its profile {profile} is on"
                report.error(dependency.place, complaint)
            elif name not in services and name not in inactive:
                complaint = f"there is no service {quoted(name)}{did_you_mean(name, services)}"
                report.error(dependency.place, complaint)
    _check_cycles(services, report)
    _check_resources(root, report)


def without_unused(root: Node) -> Node:
    """Without the networks, volumes and the like that no service names."""
    services = root.entries("services").values()
    used = {(section, name) for each in services for section, name, _ in _references(each)}
    for section in SECTIONS[1:]:
        kept = {k: v for k, v in root.entries(section).items() if (section, k) in used}
        root = (
            root.updated(**{section: root.value[section].holding(kept)})
            if kept
            else root.without(section)
        )
    return root


def _references(service: Node) -> Iterator[tuple[str, str, Place]]:
    for section in ("networks", "models"):
        for name, each in service.entries(section).items():
            yield section, name, each.place
    for mount in service.items("volumes"):
        if mount.get("type") == "volume" and mount.get("source"):
            yield "volumes", mount.get("source"), mount.place
    for path in (("configs",), ("secrets",), ("build", "secrets")):
        for file in service.items(*path):
            yield path[-1], file.get("source"), file.place


def _check_service(service: Node, report: Report) -> None:
    if not (service.get("image") or service.at("build") or service.at("provider")):
        image = service.at("image")
        report.error((image or service).place, "is empty" if image else 'needs an "image"')
    if (mode := service.at("network_mode")) and service.at("networks"):
        report.error(mode.place, 'cannot be set beside "networks"; keep one')
    for limit in service.entries("ulimits").values():
        if isinstance(limit.value, dict) and len(limit.value) < 2:
            report.error(limit.place, 'needs both "soft" and "hard"')
    for key, path in _TWINS.items():
        own, twin = service.at(key), service.at("deploy", *path)
        if own and twin and own.value != twin.value:
            report.error(own.place, f"differs from deploy.{'.'.join(path)}; keep one")


def _check_cycles(services: Mapping[str, Node], report: Report) -> None:
    graph = {name: service.entries("depends_on") for name, service in services.items()}
    if cycle := next(cycles(graph, lambda name: graph.get(name, ())), None):
        cycle.append(cycle[0])
        complaint = f"the services wait for each other: {' > '.join(cycle)}"
        report.error(graph[cycle[0]][cycle[1]].place, complaint)


def _check_resources(root: Node, report: Report) -> None:
    for section, keys in _SOURCES.items():
        for file in root.entries(section).values():
            given = [key for key in keys if file.at(key)]
            if len(given) > 1:
                report.error(file.place, f"has both {quoted(given[0])} and {quoted(given[1])}")
            elif not given and not file.get("external") and not file.get("driver"):
                report.error(file.place, f'needs {", ".join(map(quoted, keys))} or "external"')
    for volume in root.entries("volumes").values():
        for key in _CREATION_KEYS if volume.get("external") else ():
            if setting := volume.at(key):
                report.error(setting.place, "cannot be set for an external volume, which exists")
