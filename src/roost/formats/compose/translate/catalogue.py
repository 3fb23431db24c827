"""A service's entry in the catalogue, with its labels as tags.

Traefik's Nomad provider reads from tags what its Swarm provider reads from labels. It takes the
address from the entry, so that must be the replica's own, on a network that Traefik has joined.
"""

import re
from collections.abc import Iterable
from contextlib import suppress

from roost.formats.compose.translate.names import catalogue_name
from roost.formats.compose.translate.part import Part
from roost.formats.compose.translate.placeholders import with_references
from roost.model.job import Network, Service
from roost.model.routing.tags import ROUTE, read_one_line

_NETWORK_LABELS = ("traefik.swarm.network", "traefik.docker.network")
_PORT_LABEL = re.compile(r"traefik\.\w+\.services\..+\.loadbalancer\.server\.(port|url)")
_NAMING_LABEL = re.compile(r"traefik\..+\.(middlewares|service|serverstransport|options)")
_DOCKER_PROVIDER = re.compile(r"@(swarm|docker)(?=\s*(,|$))")


def catalogue_entry(service: Part, networks: tuple[Network, ...]) -> Service:
    if service["deploy"]["endpoint_mode"].one_of("vip", "dnsrr") == "dnsrr":
        service["deploy"]["endpoint_mode"].warn(
            "the service's name still leads to one address, which balances over the replicas;"
            " tasks.NAME lists their own"
        )
    return Service(
        name=catalogue_name(service),
        provider="nomad",
        port=_port(service, networks),
        address_mode="alloc" if networks else "auto",
        tags=tuple(_tag(key, value) for key, value in _labels(service).items()),
    )


def proxy_network(service: Part) -> str | None:
    """The network that its labels name for Traefik, if any. None if it is not routed."""
    labels = _traefik_labels(service)
    if not labels:
        return None
    return next((labels[key] for key in _NETWORK_LABELS if key in labels), "")


def _labels(service: Part) -> dict[str, str]:
    given = (*service["labels"], *service["deploy"]["labels"])
    return dict(sorted({each.name: each.text for each in given}.items()))


def _traefik_labels(service: Part) -> dict[str, str]:
    labels = {key.lower(): value for key, value in _labels(service).items()}
    if labels.get("traefik.enable", "").lower() == "false":
        return {}
    return {key: value for key, value in labels.items() if key.startswith("traefik.")}


def _tag(key: str, value: str) -> str:
    if _NAMING_LABEL.fullmatch(key.lower()):  # What labels define is the Nomad provider's now.
        value = _DOCKER_PROVIDER.sub("@nomad", value)
    return with_references([f"{key}={value}"])


def _port(service: Part, networks: tuple[Network, ...]) -> str:
    """A proxy may route to any entry with a port, so one is given only if that was meant."""
    labels = _traefik_labels(service)
    if line := _labels(service).get(ROUTE):
        with suppress(ValueError):  # The job's review names it.
            return str(read_one_line(line).port or _own_port(service))
    if labels and not any(map(_PORT_LABEL.fullmatch, labels)):
        if not (lowest := _own_port(service)):
            (service["deploy"]["labels"] or service["labels"]).warn(
                "your own Traefik cannot learn the image's port from the catalogue; if it is to"
                " route here, add the label traefik.http.services.NAME.loadbalancer.server.port"
            )
        return lowest
    ports = (port for each in networks for port in (*each.reserved_ports, *each.dynamic_ports))
    return _lowest(str(port.to) for port in ports if port.is_ingress and port.count == 1)


def _own_port(service: Part) -> str:
    tcp = (each["target"].text for each in service["ports"] if each["protocol"].text != "udp")
    exposed = (each.removesuffix("/tcp").partition("-")[0] for each in service["expose"].texts)
    return _lowest((*tcp, *exposed))


def _lowest(numbers: Iterable[str]) -> str:
    return min(
        (each for each in numbers if each.isdecimal() and len(each) <= 5), key=int, default=""
    )
