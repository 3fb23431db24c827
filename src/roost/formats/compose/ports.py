"""A service's `ports`, whose short form is `[[ADDRESS:]PUBLISHED:]TARGET[/PROTOCOL]`."""

import ipaddress
import re
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from roost.formats.compose import shapes
from roost.formats.compose.shapes import Context, expected, fields, list_of, one_of, text
from roost.formats.compose.tree import Node
from roost.model.problem import quoted

_LAST_PORT = 65535
_RANGE = re.compile(r"([0-9]{1,5})(?:-([0-9]{1,5}))?")


def ports(node: Node, context: Context) -> Node:
    if not isinstance(node.value, list):
        raise expected("a list", node)
    expanded = [context.read(_expanded, item) for item in node.value]
    return _LONG_FORMS(node.holding([port for each in expanded for port in each.items()]), context)


def _expanded(node: Node, context: Context) -> Node:
    """A list, since a range of targets is a port for each."""
    if isinstance(node.value, dict):
        return node.child([node])
    mapping, _, protocol = text(node, context).value.partition("/")
    rest, _, target = mapping.rpartition(":")
    address, _, published = rest.rpartition(":")
    targets = _range(target)
    sources = [published] * len(targets)
    if published and len(targets) > 1:
        sources = [str(port) for port in _range(published)]
        if len(sources) != len(targets):
            raise ValueError(f"the ranges {published} and {target} differ in length")
    context.report.spend(node.place, 5 * len(targets))
    common = {"host_ip": address or None, "protocol": protocol or None}
    pairs = zip(targets, sources, strict=True)
    return node.child([{"target": to, "published": source} | common for to, source in pairs])


def _range(written: str) -> range:
    match = _RANGE.fullmatch(written)
    if not match or not int(match[1]) <= int(match[2] or match[1]) <= _LAST_PORT:
        raise ValueError(f"{quoted(written)} is not a port up to {_LAST_PORT}, or a range of them")
    return range(int(match[1]), int(match[2] or match[1]) + 1)


def _published(node: Node, context: Context) -> Node:
    if not (written := text(node, context).value):
        return node.holding("")
    span = _range(written)
    return node.holding(f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]))


def _address(node: Node, context: Context) -> Node:
    address = text(node, context).value.removeprefix("[").removesuffix("]")
    try:
        ipaddress.ip_address(address or "::")
    except ValueError:
        raise ValueError(f"{quoted(address)} is not an IP address") from None
    return node.holding(address)


def _protocol(node: Node, context: Context) -> Node:
    lowered = replace(node, value=text(node, context).value.lower())
    return one_of("tcp", "udp", "sctp")(lowered, context)


_FIELDS = fields(
    "target",
    name=text,
    mode=one_of("ingress", "host"),
    host_ip=_address,
    target=shapes.between(1, _LAST_PORT),
    published=_published,
    protocol=_protocol,
    app_protocol=text,
)


def _port(node: Node, context: Context) -> Node:
    return _FIELDS(node, context).with_defaults(mode="ingress", protocol="tcp")


def _identity(port: dict[str, Any]) -> Hashable:
    address = port.get("host_ip") or "0.0.0.0"
    return address, port.get("published") or "", port["target"], port["protocol"]


_LONG_FORMS = list_of(_port, _identity)
