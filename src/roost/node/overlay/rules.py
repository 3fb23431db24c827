"""A plan as the text of one nftables table. It holds addresses, numbers and our own names alone.

Equal plans give equal text, so a table is loaded only when it would differ. Nothing here marks
packets or connections, since other software on the host may use any mark.
"""

from collections.abc import Iterable, Iterator

from roost.model.network import INGRESS, address_text
from roost.node.overlay.names import Names
from roost.node.overlay.plan import BRIDGE_GATEWAY, VXLAN_PORT, Backend, Front, Plan

_TRANSPORT = "meta l4proto { tcp, udp }"
_LOOPBACK = "127.0.0.0/8"
_VNI = "@th,96,24"


def removal(names: Names) -> str:
    """Succeeds whether or not the table is there."""
    return f"table ip {names.table}\ndelete table ip {names.table}\n"


def table(plan: Plan, names: Names) -> str:
    """Replaces the table in one transaction."""
    ours = f'"{names.bridges}*"'
    fronts = sorted(front for front, backends in plan.fronts.items() if backends)
    chains = {
        **{_chain_of(each): [_balance(each, plan.fronts[each])] for each in fronts},
        "ports": _ports(fronts),
        "refuse": ["meta l4proto tcp reject with tcp reset", "reject"],
        "guard": _hooked("filter", "prerouting", -300, _guard(plan, ours)),
        "arriving": _hooked("nat", "prerouting", -100, _arriving(fronts)),
        "from_host": _hooked("nat", "output", -100, ["jump ports"]),
        "input": _hooked("filter", "input", -10, _input(plan)),
        "forward": _hooked("filter", "forward", -10, _forward(plan, ours)),
        "output": _hooked("filter", "output", -10, _output(plan, ours)),
        "leaving": _hooked("nat", "postrouting", 100, _leaving(plan, ours)),
    }
    body = "".join(
        f"  chain {name} {{\n" + "".join(f"    {rule}\n" for rule in rules) + "  }\n"
        for name, rules in chains.items()
    )
    return f"{removal(names)}table ip {names.table} {{\n{body}}}\n"


def _set(elements: Iterable[object]) -> str:
    return "{ " + ", ".join(map(str, elements)) + " }"


def _hooked(kind: str, hook: str, priority: int, rules: Iterable[str]) -> list[str]:
    return [f"type {kind} hook {hook} priority {priority};", *rules]


def _chain_of(front: Front) -> str:
    if front.bridge:
        return f"service_{front.address}"
    return f"mapped_{front.address}_{front.port}" if front.address else f"ingress_{front.port}"


def _balance(front: Front, backends: list[Backend]) -> str:
    # A counter would start anew with each load, and so favour the first backend.
    choice = f"numgen random mod {len(backends)} map"
    numbered = list(enumerate(sorted(backends)))
    if not front.port:
        return f"dnat to {choice} {_set(f'{n} : {each.address}' for n, each in numbered)}"
    targets = _set(f"{n} : {each.address} . {each.port}" for n, each in numbered)
    return f"{_TRANSPORT} dnat ip addr . port to {choice} {targets}"


def _ports(fronts: list[Front]) -> Iterator[str]:
    yield f"udp dport {VXLAN_PORT} return"
    for address in sorted({each.address for each in fronts if each.port}):
        where = f"ip daddr {address}" if address else "fib daddr type local"
        ports = (each for each in fronts if each.port and each.address == address)
        verdicts = _set(f"{each.port} : goto {_chain_of(each)}" for each in ports)
        yield f"{where} {_TRANSPORT} th dport vmap {verdicts}"


def _guard(plan: Plan, ours: str) -> Iterator[str]:
    # Bridges route loopback addresses, for ports on 127.0.0.1. Tasks must not profit from that.
    yield f"iifname {ours} ip daddr {_LOOPBACK} drop"
    yield f"iifname {ours} ip saddr {_LOOPBACK} drop"
    if plan.vnis:  # Masqueraded, a task's own tunnel packets would pass for its node's.
        yield f"iifname {ours} udp dport {VXLAN_PORT} {_VNI} {_set(plan.vnis)} drop"


def _arriving(fronts: list[Front]) -> Iterator[str]:
    services = [f'"{f.bridge}" . {f.address} : goto {_chain_of(f)}' for f in fronts if f.bridge]
    if services:
        yield f"iifname . ip daddr vmap {_set(services)}"
    yield f"ip daddr != {_LOOPBACK} jump ports"


def _input(plan: Plan) -> Iterator[str]:
    if vnis := sorted(each.vni for each in plan.segments.values() if each.tunnel):
        strangers = f"ip saddr != {_set(plan.peers)} " if plan.peers else ""
        yield f"udp dport {VXLAN_PORT} {_VNI} {_set(vnis)} {strangers}drop"
    unserved = {front.port for front, backends in plan.fronts.items() if not backends}
    if ports := sorted(unserved - {VXLAN_PORT}):
        yield f"{_TRANSPORT} th dport {_set(ports)} ct state new goto refuse"


def _forward(plan: Plan, ours: str) -> Iterator[str]:
    yield f"iifname != {ours} oifname != {ours} accept"
    yield "ct state established,related accept"
    yield "ct state invalid drop"
    yield f"ip daddr {plan.service_range} goto refuse"  # It was not translated: none is serving.
    yield f"oifname {ours} ct status dnat accept"
    if ingress := plan.segments.get(INGRESS):
        if plan.published:
            targets = _set(f"{each.address} . {each.port}" for each in sorted(plan.published))
            from_nodes = f'iifname "{ingress.bridge}" ip saddr {plan.node_range}'
            yield f"{from_nodes} {_TRANSPORT} ip daddr . th dport {targets} accept"
        yield f'iifname "{ingress.bridge}" drop'
    bridges = sorted(each.bridge for each in plan.segments.values())
    yield "iifname . oifname " + _set(f'"{each}" . "{each}"' for each in bridges) + " accept"
    yield f"oifname {ours} drop"
    yield f"ip daddr {_set(plan.subnets)} drop"


def _output(plan: Plan, ours: str) -> Iterator[str]:
    yield f"oifname {ours} icmp type redirect drop"  # Tasks are to keep using their gateway.
    if ingress := plan.segments.get(INGRESS):
        yield f'oifname "{ingress.bridge}" ct state new ct status ! dnat goto refuse'


def _leaving(plan: Plan, ours: str) -> Iterator[str]:
    if ingress := plan.segments.get(INGRESS):
        yield f'oifname "{ingress.bridge}" ct status dnat snat to {address_text(ingress.gateway)}'
    if hosts := sorted({front.address for front in plan.fronts if front.address and front.port}):
        # The reply must take the task's default route, whichever networks the caller is on.
        mapped = f"oifname {ours} ct status dnat ct original ip daddr {_set(hosts)}"
        yield f"{mapped} ip saddr {_LOOPBACK} snat to {address_text(BRIDGE_GATEWAY)}"
        yield f"{mapped} ip saddr {_set(plan.subnets)} snat to {address_text(BRIDGE_GATEWAY)}"
    if plan.hairpins:
        selves = _set(f"{each} . {each}" for each in sorted(plan.hairpins))
        yield f"oifname {ours} ip saddr . ip daddr {selves} snat to ct original ip daddr"
    yield f"iifname {ours} oifname != {ours} masquerade"
