"""Gets the packets of the node's own links past other firewalls. All here raise OSError.

A packet must pass every table, so an accept in ours does not outweigh the drop that Docker or a
firewall applies by default. Such a chain gets rules that accept what enters or leaves our links.
They go last, so that they override the default and none of the operator's rules. No caller from
outside comes in by them: the gate (rules.py) has put that question to the firewall before.
"""

import json
from collections.abc import Iterator
from pathlib import Path

from roost.host.programs import program, run
from roost.node.network.firewall import Listed, load, rules_of
from roost.node.network.names import Names

_LEGACY = "iptables-legacy"
_LEGACY_TABLES = Path("/proc/thread-self/net/ip_tables_names")
_FIREWALLD = "firewalld"  # Since 2.2 it alone may change its table, so it is asked to.
_ZONE = "--zone=trusted"
_ENDINGS = ("ufw-after-logging-", "ufw-reject-")  # Chains that take what no rule has allowed.


def open_all(names: Names, chains: list[Listed]) -> None:
    """One firewall's refusal does not keep the others closed."""
    errors = []
    for chain in _foreign(chains):
        try:
            _open_chain(names, chain)
        except OSError as error:
            errors.append(error)
    for hook in _passages(names):
        _open_legacy(names, hook)
    if _has_firewalld(chains) and (lacking := _zone_links(names) - _in_firewalld(names)):
        run("firewall-cmd", _ZONE, *(f"--change-interface={each}+" for each in sorted(lacking)))
    if errors:
        raise errors[0]


def close_all(names: Names, chains: list[Listed]) -> list[str]:
    """Returns the chains that had our rules."""
    closed = []
    for chain in _foreign(chains):
        if ours := [rule["handle"] for rule in rules_of(chain) if _is_ours(names, rule)]:
            load("".join(f"delete rule {_place(chain)} handle {each}\n" for each in ours))
            closed.append(_place(chain))
    for hook in _passages(names):
        legacy = [each for each in _legacy_rules(hook) if _is_ours(names, each)]
        for line in legacy:
            run(_LEGACY, "-w", "-D", *line.split()[1:])
        closed += [f"{hook.upper()} of {_LEGACY}"] if legacy else []
    if _has_firewalld(chains) and (bound := _in_firewalld(names)):
        run("firewall-cmd", _ZONE, *(f"--remove-interface={each}+" for each in sorted(bound)))
        closed.append("trusted of firewalld")
    return closed


def _passages(names: Names) -> dict[str, list[tuple[str, str]]]:
    """By hook: the side, "i" or "o", and how the links' names start."""
    return {
        "forward": [("i", names.bridges), ("o", names.bridges)],
        "input": [("i", names.wireguard)],
        "output": [("o", names.wireguard), ("o", names.gates)],
    }


def _is_ours(names: Names, rule: object) -> bool:
    text = json.dumps(rule)
    return any(each in text for each in (names.bridges, names.wireguard, names.gates))


def _foreign(chains: list[Listed]) -> Iterator[Listed]:
    for each in chains:
        filters = each["type"] == "filter" and each["family"] in ("ip", "inet")
        is_foreign = not each["table"].startswith("roost_") and each["table"] != _FIREWALLD
        if filters and is_foreign and each["hook"] in ("forward", "input", "output"):
            yield each


def _place(chain: Listed) -> str:
    return f"{chain['family']} {chain['table']} {chain['name']}"


def _open_chain(names: Names, chain: Listed) -> None:
    rules, place = rules_of(chain), _place(chain)
    if any(_is_ours(names, rule) for rule in rules):
        return
    endings = [each for each in rules if _is_ending(json.dumps(each))]
    endings += (each for each in rules[-1:] if _refuses_all(each))
    if endings:
        command = f"insert rule {place} position {endings[0]['handle']}"
    elif chain.get("policy") == "drop":
        command = f"add rule {place}"
    else:
        return
    verdict = f'counter accept comment "{names.table}"'
    passages = _passages(names)[chain["hook"]]
    load("".join(f'{command} {side}ifname "{link}*" {verdict}\n' for side, link in passages))


def _is_ending(rule: str) -> bool:
    return any(each in rule for each in _ENDINGS)


def _refuses_all(rule: Listed) -> bool:
    # The REJECT of iptables shows as "xt".
    kinds = [kind for each in rule["expr"] for kind in each if kind not in ("counter", "log")]
    return kinds in (["drop"], ["reject"], ["xt"])


def _open_legacy(names: Names, hook: str) -> None:
    chain = hook.upper()
    policy, *lines = _legacy_rules(hook) or [""]
    refusals = (f"-A {chain} -j DROP", f"-A {chain} -j REJECT")
    endings = [at for at, x in enumerate(lines, 1) if _is_ending(x) or x.startswith(refusals)]
    if (endings or policy.endswith("DROP")) and not _is_ours(names, lines):
        position = str(endings[0] if endings else len(lines) + 1)
        for side, link in _passages(names)[hook]:
            run(_LEGACY, "-w", "-I", chain, position, f"-{side}", f"{link}+", "-j", "ACCEPT")


def _legacy_rules(hook: str) -> list[str]:
    """The policy, and then the rules. To ask for a table that is not there would make it."""
    in_use = _LEGACY_TABLES.exists() and "filter" in _LEGACY_TABLES.read_text().split()
    if not in_use or not program(_LEGACY):
        return []
    return run(_LEGACY, "-w", "-S", hook.upper()).splitlines()


def _has_firewalld(chains: list[Listed]) -> bool:
    return any(each["table"] == _FIREWALLD for each in chains)


def _zone_links(names: Names) -> set[str]:
    return {names.bridges, names.wireguard}


def _in_firewalld(names: Names) -> set[str]:
    table = run("nft", "list", "table", "inet", _FIREWALLD)
    return {each for each in _zone_links(names) if each in table}
