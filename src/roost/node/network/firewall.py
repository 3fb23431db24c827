"""Loads the node's nftables table, and reads those of others. All here raise OSError."""

import json
from typing import Any

from roost.host.programs import run

Listed = dict[str, Any]


def load(text: str) -> None:
    run("nft", "-f", "-", text=text)


def knows(expression: str) -> bool:
    """Whether nft and the kernel take it in a rule for arriving packets. Changes nothing."""
    chain = f"chain a {{ type nat hook prerouting priority -100; {expression}; }}"
    try:
        run("nft", "--check", "-f", "-", text=f"table ip roost_sample {{\n{chain}\n}}\n")
    except OSError:
        return False
    return True


def base_chains() -> list[Listed]:
    return [each for each in _listed("chain", "chains") if "hook" in each]


def rules_of(chain: Listed) -> list[Listed]:
    return _listed("rule", "chain", chain["family"], chain["table"], chain["name"])


def _listed(kind: str, *what: str) -> list[Listed]:
    try:
        found = json.loads(run("nft", "--json", "list", *what))["nftables"]
    except ValueError:
        raise OSError(f"nft cannot list {' '.join(what)} as JSON") from None
    return [each[kind] for each in found if kind in each]
