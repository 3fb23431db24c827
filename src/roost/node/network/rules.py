"""A plan as one nftables table. It holds addresses, numbers and our own names alone.

What grows with the cluster is in named sets, and each balancer is a chain, so that one change to
the plan is a small change to the table. Nothing here marks packets or connections, since other
software on the host may use any mark.

A firewall judges the machine's ports in its input chain, which a translated packet never meets. So
a caller's first packet is not translated. It passes every input chain, as for a program of the
machine, and if it survives, the last of them sends it through the gate: a veth pair that leads back
to this machine. There it is translated, and connection tracking takes the rest directly.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from roost.model.network import INGRESS, address_text
from roost.model.ports import PortRange
from roost.node.network.names import Names
from roost.node.network.plan import BRIDGE_GATEWAY, Plan, WireGuardPlan
from roost.node.network.ports import VXLAN_PORT, Backend, PortFront
from roost.node.network.ruleset import Chain, Elements, Ruleset, braces

# The machine listens where the packet is going. It needs a module that some kernels lack.
LISTENED_TO = "socket transparent 0"

_TRANSPORT = "meta l4proto { tcp, udp }"
_LOOPBACK = "127.0.0.0/8"
_VNI = "@th,96,24"
_NEXT_HOP = "192.0.0.8"  # Set aside as a dummy by RFC 7600. The gate asks for no neighbour.
_AFTER_FIREWALLS = 300


def table(plan: Plan, names: Names, finds_sockets: bool) -> Ruleset:
    ours = f'"{names.bridges}*"'
    balancers: dict[Chain, str] = {}  # Ports that have the same rules share a chain.
    targets = {
        front: balancers.setdefault(
            Chain(tuple(_balance(front.span, backends))), f"{_map_of(front)}_{front.span.first}"
        )
        for front, backends in plan.ports.items()
        if backends
    }
    chains = {
        **_services(plan),
        **{name: chain for chain, name in balancers.items()},
        "ports": Chain(tuple(_ports(plan, targets))),
        "refuse": Chain(("meta l4proto tcp reject with tcp reset", "reject")),
        "guard": _hooked("filter", "prerouting", -300, _guard(plan, names, ours)),
        "arriving": _hooked("nat", "prerouting", -100, _arriving(plan, names, finds_sockets)),
        "from_host": _hooked("nat", "output", -100, ["jump ports"]),
        "input": _hooked("filter", "input", -10, _input(plan)),
        "gate": _hooked(
            "filter", "input", _AFTER_FIREWALLS, _gate(plan, names, targets, finds_sockets)
        ),
        "forward": _hooked("filter", "forward", -10, _forward(plan, ours)),
        "output": _hooked("filter", "output", -10, _output(plan, ours)),
        "leaving": _hooked("nat", "postrouting", 100, _leaving(plan, ours)),
    }
    if plan.wireguard:
        chains |= _around_wireguard(plan, plan.wireguard)
    return Ruleset(chains, _sets(plan, targets))


def _sets(plan: Plan, targets: Mapping[PortFront, str]) -> dict[str, Elements]:
    services = {f'"{f.bridge}" . {f.address}': f"goto service_{f.address}" for f in plan.services}
    sets = {
        "peers": Elements("set", "type ipv4_addr;", dict.fromkeys(plan.peers, "")),
        "services": Elements("map", "type ifname . ipv4_addr : verdict;", services),
    }
    for _, fronts in _by_place(targets):
        ports = {_numbers(each.span): f"goto {targets[each]}" for each in fronts}
        name, ranges = _map_of(fronts[0]), "flags interval;"
        sets[name] = Elements("map", f"type inet_service : verdict; {ranges}", ports)
        # Older kernels cannot just look a key up in a map of verdicts.
        numbers = dict.fromkeys(ports, "")
        sets[f"all_{name}"] = Elements("set", f"type inet_service; {ranges}", numbers)
    return sets


def _map_of(front: PortFront) -> str:
    return f"ports_{front.address or 'all'}_{front.span.protocol}"


def _hooked(kind: str, hook: str, priority: int, rules: Iterable[str]) -> Chain:
    return Chain(tuple(rules), f"type {kind} hook {hook} priority {priority};")


def _numbers(span: PortRange) -> str:
    return str(span._replace(protocol=""))


def _one_of(addresses: list[str]) -> str:
    # A counter would start anew with each load, and so favour the first.
    choices = braces(f"{number} : {each}" for number, each in enumerate(addresses))
    return f"numgen random mod {len(addresses)} map {choices}"


def _services(plan: Plan) -> dict[str, Chain]:
    chains = defaultdict(list)
    for front, replicas in sorted(plan.services.items()):
        callers = f"ip saddr {braces(front.callers)} " if front.callers else ""
        chains[f"service_{front.address}"].append(f"{callers}dnat to {_one_of(replicas)}")
    return {name: Chain(tuple(rules)) for name, rules in chains.items()}


def _balance(span: PortRange, backends: list[Backend]) -> Iterator[str]:
    """A rule for each shift. There are several while an update changes the port inside."""
    left = len(backends)
    for shift in sorted({each.shift for each in backends}):
        addresses = [each.address for each in backends if each.shift == shift]
        share = f" numgen random mod {left} < {len(addresses)}" if len(addresses) < left else ""
        yield f"{_TRANSPORT}{share} dnat to {_one_of(addresses)}{_shifted(span, shift)}"
        left -= len(addresses)


def _shifted(span: PortRange, shift: int) -> str:
    if not shift:
        return ""
    if span.first == span.last:
        return f" : {span.first + shift}"
    return " : th dport map " + braces(f"{each} : {each + shift}" for each in span.numbers)


def _by_place(fronts: Iterable[PortFront]) -> Iterator[tuple[str, list[PortFront]]]:
    """Grouped for one rule each, with the start of that rule."""
    places = defaultdict(list)
    for each in fronts:
        where = f"ip daddr {each.address}" if each.address else "fib daddr type local"
        places[f"{where} {each.span.protocol} dport"].append(each)
    return iter(sorted(places.items()))


def _matches(fronts: Iterable[PortFront]) -> Iterator[str]:
    for place, found in _by_place(fronts):
        yield f"{place} {braces(_numbers(each.span) for each in found)}"


def _left_alone(plan: Plan) -> Iterator[str]:
    kept = (PortFront(each.address, each.span) for each in plan.conflicts)
    return (f"{match} return" for match in _matches(kept))


def _ports(plan: Plan, fronts: Iterable[PortFront]) -> Iterator[str]:
    yield from _left_alone(plan)
    for place, found in _by_place(fronts):
        yield f"{place} vmap @{_map_of(found[0])}"


def _internal(plan: Plan) -> list[str]:
    return sorted(f'"{each.bridge}"' for each in plan.segments.values() if each.internal)


def _guard(plan: Plan, names: Names, ours: str) -> Iterator[str]:
    # A copy is marked "don't fragment", which would stop a large datagram at the next link.
    yield f'iifname "{names.gate[1]}" meta l4proto udp ip frag-off set 0'
    # Bridges route loopback addresses, for ports on 127.0.0.1. Tasks must not profit from that.
    yield f"iifname {ours} ip daddr {_LOOPBACK} drop"
    yield f"iifname {ours} ip saddr {_LOOPBACK} drop"
    if plan.vnis:  # Masqueraded, a task's own tunnel packets would pass for its node's.
        yield f"iifname {ours} udp dport {VXLAN_PORT} {_VNI} {braces(plan.vnis)} drop"


def _around_wireguard(plan: Plan, wireguard: WireGuardPlan) -> dict[str, Chain]:
    """The device carries our tunnels alone, and its addresses appear on no other link."""
    device, subnet = f'"{wireguard.route.link}"', wireguard.route.destination
    vxlan = f"udp dport {VXLAN_PORT}"
    arriving = (
        f"iifname {device} ip daddr {wireguard.address} {vxlan} {_VNI} {braces(plan.vnis)} accept",
        f"iifname {device} drop",
        f"ip saddr {subnet} {vxlan} drop",
    )
    return {
        "wireguard_in": _hooked("filter", "prerouting", -310, arriving),
        "wireguard_forward": _hooked("filter", "forward", -20, [f"oifname {device} drop"]),
        "wireguard_out": _hooked(
            "filter", "output", -20, [f"ip daddr {subnet} oifname != {device} {vxlan} drop"]
        ),
    }


def _arriving(plan: Plan, names: Names, finds_sockets: bool) -> Iterator[str]:
    yield "iifname . ip daddr vmap @services"
    if internal := _internal(plan):
        yield f"iifname {braces(internal)} return"
    if finds_sockets:  # So a new listener has its port at once, even while no agent runs.
        yield f"{LISTENED_TO} return"
    for link in f"{names.bridges}*", names.gate[1]:
        yield f'iifname "{link}" ip daddr != {_LOOPBACK} jump ports'


def _gate(
    plan: Plan, names: Names, fronts: Iterable[PortFront], finds_sockets: bool
) -> Iterator[str]:
    yield "ct state != new return"
    for link in "lo", f"{names.bridges}*", names.gate[1]:
        yield f'iifname "{link}" return'
    if finds_sockets:
        yield f"{LISTENED_TO} return"
    yield from _left_alone(plan)
    for place, found in _by_place(fronts):
        yield f"{place} @all_{_map_of(found[0])} dup to {_NEXT_HOP} device {plan.gate} drop"


def _input(plan: Plan) -> Iterator[str]:
    if vnis := sorted(each.vni for each in plan.segments.values() if each.tunnel):
        yield f"udp dport {VXLAN_PORT} {_VNI} {braces(vnis)} ip saddr != @peers drop"
    if internal := _internal(plan):
        yield f"iifname {braces(internal)} ct direction reply accept"
        yield f"iifname {braces(internal)} goto refuse"


def _forward(plan: Plan, ours: str) -> Iterator[str]:
    yield f"iifname != {ours} oifname != {ours} accept"
    for bridge in _internal(plan):  # First, so that it ends what was open before it was internal.
        yield f"iifname {bridge} oifname != {bridge} ct direction original goto refuse"
    yield "ct state established,related accept"
    yield "ct state invalid drop"
    yield f"ip daddr {plan.service_range} goto refuse"  # It was not translated: none is serving.
    yield f"oifname {ours} ct status dnat accept"
    if ingress := plan.segments.get(INGRESS):
        for match in _matches(plan.published):
            yield f'iifname "{ingress.bridge}" ip saddr {plan.node_range} {match} accept'
        yield f'iifname "{ingress.bridge}" drop'
    if plan.routed:  # A node that is on the network only for its proxy reaches nothing else.
        yield f"oifname {ours} ip saddr {plan.node_range} {_routed(plan)} accept"
        yield f"oifname {ours} ip saddr {plan.node_range} drop"
    bridges = sorted(each.bridge for each in plan.segments.values())
    yield "iifname . oifname " + braces(f'"{each}" . "{each}"' for each in bridges) + " accept"
    yield f"oifname {ours} drop"
    yield f"ip daddr {braces(plan.subnets)} drop"


def _routed(plan: Plan) -> str:
    targets = (f"{address} . {port}" for address, port in sorted(plan.routed))
    return f"ip daddr . tcp dport {braces(targets)}"


def _output(plan: Plan, ours: str) -> Iterator[str]:
    yield f"oifname {ours} icmp type redirect drop"  # Tasks are to keep using their gateway.
    if ingress := plan.segments.get(INGRESS):
        yield f'oifname "{ingress.bridge}" ct state new ct status ! dnat goto refuse'


def _leaving(plan: Plan, ours: str) -> Iterator[str]:
    if ingress := plan.segments.get(INGRESS):
        yield f'oifname "{ingress.bridge}" ct status dnat snat to {address_text(ingress.gateway)}'
    if hosts := sorted({front.address for front in plan.ports if front.address}):
        # The reply must take the task's default route, whichever networks the caller is on.
        mapped = f"oifname {ours} ct status dnat ct original ip daddr {braces(hosts)}"
        yield f"{mapped} ip saddr {_LOOPBACK} snat to {address_text(BRIDGE_GATEWAY)}"
        yield f"{mapped} ip saddr {braces(plan.subnets)} snat to {address_text(BRIDGE_GATEWAY)}"
    if plan.routed:  # So that the reply takes the task's default route, and not that for `ingress`.
        proxied = f"oifname {ours} ip saddr {plan.node_range} {_routed(plan)}"
        yield f"{proxied} snat to {address_text(BRIDGE_GATEWAY)}"
    if plan.hairpins:
        selves = braces(f"{each} . {each}" for each in sorted(plan.hairpins))
        yield f"oifname {ours} ip saddr . ip daddr {selves} snat to ct original ip daddr"
    yield f"iifname {ours} oifname != {ours} masquerade"
