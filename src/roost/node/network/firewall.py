"""Loads the node's nftables table, and gets its packets past other firewalls.

A packet must pass every table, so an accept in ours does not outweigh the drop that Docker or a
firewall applies by default. Such a forward chain gets two rules that accept what enters or leaves
our bridges. They go last, so that they override the default and none of the operator's rules.
"""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from roost.host.child_environment import child_environment
from roost.node.network.names import Names

_TIMEOUT_S = 60
_LEGACY = "iptables-legacy"
_LEGACY_TABLES = Path("/proc/thread-self/net/ip_tables_names")


def program(name: str) -> str | None:
    return shutil.which(name, path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin")


def load(text: str) -> None:
    """Raises OSError, as all here do."""
    _run("nft", "-f", "-", text=text)


def knows(expression: str) -> bool:
    """Whether nft and the kernel take it in a rule for arriving packets. Changes nothing."""
    chain = f"chain a {{ type nat hook prerouting priority -100; {expression}; }}"
    try:
        _run("nft", "--check", "-f", "-", text=f"table ip roost_sample {{\n{chain}\n}}\n")
    except OSError:
        return False
    return True


def base_chains() -> list[dict[str, Any]]:
    return [each for each in _listed("chain", "chains") if "hook" in each]


def open_forwarding(names: Names, chains: list[dict[str, Any]]) -> None:
    for chain in _foreign(chains):
        rules = _rules(chain)
        if any(names.bridges in json.dumps(rule) for rule in rules):
            continue
        place = _place(chain)
        if rules and _refuses_all(rules[-1]):
            command = f"insert rule {place} position {rules[-1]['handle']}"
        elif chain.get("policy") == "drop":
            command = f"add rule {place}"
        else:
            continue
        verdict = f'"{names.bridges}*" counter accept comment "{names.table}"'
        load("".join(f"{command} {side} {verdict}\n" for side in ("iifname", "oifname")))
    policy, *lines = _legacy_rules() or [""]
    refuses = bool(lines) and lines[-1].startswith(("-A FORWARD -j DROP", "-A FORWARD -j REJECT"))
    if (refuses or policy.endswith("DROP")) and not any(names.bridges in each for each in lines):
        position = str(len(lines) + (not refuses))
        for side in ("-i", "-o"):
            _run(
                _LEGACY, "-w", "-I", "FORWARD", position, side, f"{names.bridges}+", "-j", "ACCEPT"
            )


def close_forwarding(names: Names, chains: list[dict[str, Any]]) -> list[str]:
    """Returns the chains that had our rules."""
    closed = []
    for chain in _foreign(chains):
        ours = [rule["handle"] for rule in _rules(chain) if names.bridges in json.dumps(rule)]
        if ours:
            load("".join(f"delete rule {_place(chain)} handle {each}\n" for each in ours))
            closed.append(_place(chain))
    legacy = [each for each in _legacy_rules() if names.bridges in each]
    for line in legacy:
        _run(_LEGACY, "-w", "-D", *line.split()[1:])
    return [*closed, f"FORWARD of {_LEGACY}"] if legacy else closed


def _foreign(chains: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for each in chains:
        filters = each["hook"] == "forward" and each["family"] in ("ip", "inet")
        if filters and not each["table"].startswith("roost_"):
            yield each


def _place(chain: dict[str, Any]) -> str:
    return f"{chain['family']} {chain['table']} {chain['name']}"


def _rules(chain: dict[str, Any]) -> list[dict[str, Any]]:
    return _listed("rule", "chain", chain["family"], chain["table"], chain["name"])


def _refuses_all(rule: dict[str, Any]) -> bool:
    # The REJECT of iptables shows as "xt".
    kinds = [kind for each in rule["expr"] for kind in each if kind not in ("counter", "log")]
    return kinds in (["drop"], ["reject"], ["xt"])


def _listed(kind: str, *what: str) -> list[dict[str, Any]]:
    try:
        found = json.loads(_run("nft", "--json", "list", *what))["nftables"]
    except ValueError:
        raise OSError(f"nft cannot list {' '.join(what)} as JSON") from None
    return [each[kind] for each in found if kind in each]


def _legacy_rules() -> list[str]:
    """The policy, and then the rules. To ask for a table that is not there would make it."""
    in_use = _LEGACY_TABLES.exists() and "filter" in _LEGACY_TABLES.read_text().split()
    return _run(_LEGACY, "-w", "-S", "FORWARD").splitlines() if in_use and program(_LEGACY) else []


def _run(name: str, *arguments: str, text: str = "") -> str:
    argv = [program(name) or name, *arguments]
    try:
        done = subprocess.run(
            argv,
            env=child_environment(),
            input=text,
            capture_output=True,
            text=True,
            timeout=_TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        raise OSError(f"{name} did not finish in {_TIMEOUT_S} s") from None
    if done.returncode:
        complaint = done.stderr.strip().partition("\n")[0].rpartition("Error: ")[2]
        raise OSError(f"{name} failed: {complaint}")
    return done.stdout
