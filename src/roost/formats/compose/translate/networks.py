"""The networks that a service joins, and the names that it has on them."""

from collections.abc import Iterator
from ipaddress import ip_network
from typing import Any, NamedTuple

from msgspec.structs import replace

from roost.formats.compose.translate.catalogue import proxy_network
from roost.formats.compose.translate.guests import host_of
from roost.formats.compose.translate.names import job_id
from roost.formats.compose.translate.part import Part
from roost.formats.compose.translate.placeholders import filled
from roost.formats.compose.translate.placement import is_global, replicas
from roost.formats.compose.translate.ports import published_ports
from roost.formats.compose.translate.stack import StackNetwork
from roost.model.job import Dns, Network
from roost.model.network import ALIAS, INGRESS, NETWORK_NAME, filled_alias
from roost.model.problem import quoted

_DOCKER_MODES = {"host": "host", "none": "none", "bridge": "bridge", "default": "bridge"}
_BINDING_OPTION = "com.docker.network.bridge.host_binding_ipv4"
# Docker's options that close something when they are false, with the nearest that Roost has.
_CLOSING_OPTIONS = {
    "com.docker.network.bridge.enable_icc": (
        "a network's services always reach each other; give those that must not separate networks"
    ),
    "com.docker.network.bridge.enable_ip_masquerade": (
        "the network's services would reach the world; use `internal: true`"
    ),
}
_PREFIX_LENGTHS = range(16, 31)


class Networking(NamedTuple):
    blocks: tuple[Network, ...]
    settings: dict[str, Any]  # The driver's.
    joined: tuple[StackNetwork, ...] = ()


def networking(service: Part) -> Networking:
    mode, hostname, dns = _mode(service), filled(service["hostname"], service), _dns(service)
    if mode in ("host", "none"):
        if service["ports"]:
            service["ports"].ignored(f"with the network {quoted(mode)}, no port is mapped")
        settings = {
            "network_mode": mode,
            "hostname": hostname,
            "dns_servers": list(dns.servers),
            "dns_search_domains": list(dns.searches),
            "dns_options": list(dns.options),
        }
        return Networking((), {name: value for name, value in settings.items() if value})
    members = [] if mode else _memberships(service)
    _check_links(service)
    blocks = [_overlay(each, service, hostname) for each in members] or [Network(mode="bridge")]
    bindings = (_declared(each)["driver_opts"][_BINDING_OPTION] for each in members)
    ports = published_ports(service, next(filter(None, bindings), service["ports"]["host_ip"]))
    blocks[0] = replace(
        blocks[0],
        reserved_ports=tuple(each for each in ports if each.value),
        dynamic_ports=tuple(each for each in ports if not each.value),
        hostname=hostname,
        dns=None if dns == Dns() else dns,
    )
    return Networking(tuple(blocks), {}, tuple(_network(_declared(each)) for each in members))


def _mode(service: Part) -> str:
    """Empty for overlays. Swarm's way to ask for another is an external network of that name."""
    given = service["network_mode"]
    if given.text.startswith(("service:", "container:")):
        if (host := host_of(service)).name == service.name:
            given.wrong("it must name another service of the stack, which has a network of its own")
            return "bridge"
        return _mode(host) if _mode(host) in ("host", "none") else "bridge"
    if given:
        return _DOCKER_MODES[given.one_of(*_DOCKER_MODES)]
    members = list(service["networks"])
    for member in members:
        declared = _declared(member)
        if declared["external"] and (name := declared["name"].text) in ("host", "none", "bridge"):
            if len(members) > 1:
                member.error(f"is Docker's network {quoted(name)}, which goes with no other")
            return name
    return ""


def _memberships(service: Part) -> list[Part]:
    """The first has the address that a proxy is given. Their order does not decide a name."""
    members = list(service["networks"])
    wanted = proxy_network(service)

    def rank(member: Part) -> tuple[bool, bool, int, int, bool]:
        declared = _declared(member)
        return (
            wanted not in (member.name, declared["name"].text),
            wanted is None or not declared["external"],
            -int(member["gw_priority"].value or 0),
            -int(member["priority"].value or 0),
            bool(declared["internal"]),
        )

    return sorted(members, key=rank)


def _declared(member: Part) -> Part:
    return member.root["networks"][member.name]


def _overlay(member: Part, service: Part, hostname: str) -> Network:
    usual = [service.name, job_id(service.stack, service.name)]
    given = [service["container_name"], *member["aliases"]]
    names = {each for each in usual if ALIAS.fullmatch(each)}
    if ALIAS.fullmatch(filled_alias(hostname, 0, "node")):
        names.add(hostname)
    elif "${" in hostname:
        service["hostname"].warn(
            "others cannot look this name up; they can one that varies only by {{.Node.Hostname}},"
            " or by {{.Task.Slot}} in a replicated service"
        )
    names |= {each.gives(each.text) for each in given if each}
    for other in service.report.of_all_services(_linking):
        if member.name in (other["networks"].value or ()):
            names |= {alias for _, to, alias in _links(other) if to == service.name}
    mode = f"overlay/{_declared(member)['name'].text}"
    return Network(mode=mode, aliases=tuple(sorted(names)), address=_fixed_address(member, service))


def _linking(services: Part) -> list[Part]:
    return [each for each in services if any(_links(each))]


def _links(service: Part) -> Iterator[tuple[Part, str, str]]:
    """Each that gives a service another name, with that service and the name."""
    for link in service["links"]:
        to, _, alias = link.text.partition(":")
        if alias:
            yield link, to, alias


def _check_links(service: Part) -> None:
    """A link's name is known on the whole network, so it would balance over all that have it."""
    services = service.root["services"]
    for link, to, alias in _links(service):
        linked = (each for other in services for _, each, name in _links(other) if name == alias)
        networks = {each.name for each in services[to]["networks"]}
        for rival in sorted({alias, *linked} - {to}):
            if networks & {each.name for each in services[rival]["networks"]}:
                link.error(
                    f"gives the name {quoted(alias)} to service {quoted(to)}, but it means service"
                    f" {quoted(rival)} too; names hold for a whole network, so use another"
                )


def _fixed_address(member: Part, service: Part) -> str:
    address, declared = member["ipv4_address"], _declared(member)
    if address and not (
        declared["external"] or any(e["subnet"] for e in declared["ipam"]["config"])
    ):
        address.error("needs a subnet in its network's ipam.config")
    if address and (is_global(service) or replicas(service) > 1):
        address.ignored("it can be only one replica's; reach the service by its name")
        return ""
    return address.gives(address.text) if address else ""


def _dns(service: Part) -> Dns:
    servers, searches, options = (
        tuple(each.gives(each.text) for each in service[key])
        for key in ("dns", "dns_search", "dns_opt")
    )
    return Dns(servers=servers, searches=searches, options=options)


def _network(declared: Part) -> StackNetwork:
    name, driver = declared["name"], declared["driver"]
    if name.text == INGRESS or not NETWORK_NAME.fullmatch(name.text):
        name.wrong(
            'a network\'s name is up to 63 letters, digits, "_", "." and "-", and not "ingress"'
        )
    if declared["enable_ipv4"].value is False:
        declared["enable_ipv4"].ignored("overlays are IPv4 only")
    if driver.text not in ("", "overlay", "bridge"):
        driver.wrong("Roost's networks are overlays; use network_mode: host to be on a node's own")
    subnet = _subnet(declared["ipam"]["config"])
    _check_options(declared["driver_opts"])
    external, internal = bool(declared["external"]), bool(declared["internal"])
    return StackNetwork(name.text, declared.place, subnet, external, internal)


def _check_options(options: Part) -> None:
    for option in options:
        if option.name in _CLOSING_OPTIONS:
            if option.text.lower() in ("false", "f", "0"):
                option.error(f"is not supported: {_CLOSING_OPTIONS[option.name]}")
        elif option.name == "encrypted":
            option.ignored("encryption is for the whole cluster; see `roost network encryption`")
        elif option.name != _BINDING_OPTION:
            option.ignored("overlays have no such option")


def _subnet(pools: Part) -> str:
    chosen = ""
    for given in filter(None, (pool["subnet"] for pool in pools)):
        try:
            subnet = ip_network(given.text, strict=False)
        except ValueError:
            given.wrong('it must be a subnet, such as "10.5.0.0/24"')
            continue
        if subnet.version != 4 or chosen:
            given.ignored("a network has one subnet, of IPv4")
        elif subnet.prefixlen not in _PREFIX_LENGTHS:
            given.wrong("a network's subnet is from a /16 to a /30")
        else:
            chosen = str(subnet)
    return chosen
