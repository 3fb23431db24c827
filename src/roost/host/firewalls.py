"""Reads which ports ufw or firewalld leaves open. It takes root.

This only serves to advise. Whether a packet passes is decided by the firewall itself.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache

from roost.host.programs import program, run
from roost.model.firewall import Firewall
from roost.model.ports import PROTOCOLS, PortRange

_EVERY_PORT = PortRange(1, 65535)
_UFW_RULE = re.compile(
    r"^-A ufw-user-input .*?-p (tcp|udp) .*?--dports? ([\d:,]+) .*?-j ([\w-]+)", re.MULTILINE
)
_UFW_ADMITS = ("ACCEPT", "ufw-user-limit-accept")
_RICH_RULE = re.compile(r' port port="([\d-]+)" protocol="(\w+)".* accept')


def active() -> Firewall | None:
    for read in _ufw, _firewalld:
        with suppress(OSError):  # It is installed, and off.
            if found := read():
                return found
    return None


def _ufw() -> Firewall | None:
    """Its rules say what `ufw status` does, with profiles resolved and fifty times as fast."""
    rules = run("iptables", "-w", "-S") if program("ufw") else ""
    if "-A ufw-before-input -j ufw-user-input" not in rules:
        return None
    opened: list[PortRange] = []
    denied: list[PortRange] = []
    for rule in _UFW_RULE.finditer(rules):
        spans = [_span(each, rule[1]) for each in rule[2].split(",")]
        if rule[3] in _UFW_ADMITS:
            opened += (part for each in spans for part in _without(each, denied))
        elif rule[3] in ("DROP", "REJECT") and " -s " not in rule[0]:
            denied += spans
    if "-P INPUT ACCEPT" in rules:
        opened += (part for p in PROTOCOLS for part in _without(_span("1:65535", p), denied))
    return Firewall("ufw", tuple(sorted(opened)), denied=tuple(sorted(denied)))


def _firewalld() -> Firewall | None:
    if not program("firewall-cmd"):
        return None
    return _ask_firewalld(run("nft", "--stateless", "list", "table", "inet", "firewalld"))


@lru_cache(maxsize=1)
def _ask_firewalld(table: str) -> Firewall:
    """Each question costs a third of a second, so they are repeated only when its table changes."""
    zone = _own_zone()
    listing = run("firewall-cmd", f"--zone={zone}", "--list-all")
    if _field(listing, "target") == ["ACCEPT"]:
        return Firewall("firewalld", (_EVERY_PORT,), zone)
    services = (run("firewall-cmd", f"--info-service={s}") for s in _field(listing, "services"))
    ports = [port.split("/") for each in (listing, *services) for port in _field(each, "ports")]
    spans = (_span(numbers, protocol) for numbers, protocol in ports + _RICH_RULE.findall(listing))
    return Firewall("firewalld", tuple(sorted(s for s in spans if s.protocol in PROTOCOLS)), zone)


def _own_zone() -> str:
    """That of the link with the default route. One that is in no zone is in the default zone."""
    with suppress(OSError):
        if link := re.search(r" dev (\S+)", run("ip", "-4", "route", "show", "default")):
            return run("firewall-cmd", f"--get-zone-of-interface={link[1]}").strip()
    return run("firewall-cmd", "--get-default-zone").strip()


def _field(listing: str, name: str) -> list[str]:
    found = re.search(rf"^  {name}:(.*)", listing, re.MULTILINE)
    return found[1].split() if found else []


def _span(numbers: str, protocol: str) -> PortRange:
    ends = re.split("[-:]", numbers)
    return PortRange(int(ends[0]), int(ends[-1]), protocol)


def _without(span: PortRange, holes: Iterable[PortRange]) -> Iterator[PortRange]:
    first = span.first
    for hole in sorted(filter(None, map(span.overlap, holes))):
        if first < hole.first:
            yield span._replace(first=first, last=hole.first - 1)
        first = max(first, hole.last + 1)
    if first <= span.last:
        yield span._replace(first=first)
