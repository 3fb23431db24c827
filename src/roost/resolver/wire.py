"""What the agent and the resolver agree on: names, and one JSON object a line on a Unix socket.

The resolver opens with Hello, and answers each Update with Applied. An Update is the whole wanted
state, so repeating one does no harm.

A resolver outlives upgrades of the agent, which replaces one of another VERSION. Any change to a
message but Hello, which must stay as it is, needs a new VERSION.

The catalogue travels in a file instead, so that it outlives both of them.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

VERSION = 3
SOCKET_NAME = "socket"
MAX_LINE_BYTES = 2**26

ADDRESS, DNS_PORT = "127.0.0.11", 53
"""Where a task finds the resolver."""
DOMAIN = "roost.internal"
"""A task's first search domain. Every service's name is known with and without it."""
HOST_CONF = "/etc/resolv.conf"
CATALOGUE_NAME = "catalogue.json"
"""Beside the resolver's folder, and only ever replaced whole."""
MACHINE = "machine"
"""Stands for an allocation's id, for the listener that serves the node itself."""


class Service(NamedTuple):
    address: str  # Empty while nothing of it is placed.
    replicas: Sequence[str]  # The addresses of those that are serving.


Zones = Mapping[str, Mapping[str, Service]]
"""Services by zone, then by name. A zone is what some askers see of one network."""


def zone_name(network: str, audience: str) -> str:
    return f"{network}/{audience}"


def network_of(zone: str) -> str:
    return zone.partition("/")[0]


class Listener(NamedTuple):
    namespace: str  # The path of an allocation's network namespace.
    zones: Sequence[str]  # The first that has a name answers for it.
    servers: Sequence[str] = ()  # Asked for other names, in place of the host's resolvers.
    host: str = ""  # With this it has no namespace: it listens on the node, and forwards nothing.
    port: int = DNS_PORT
    internal: bool = False  # It has no way out, so the host's resolvers are not asked for it.


class Instance(NamedTuple):
    address: str
    port: int
    datacenter: str
    tags: Sequence[str]


Instances = Mapping[str, Sequence[Instance]]
"""The healthy ones, by their service's name. Names, datacenters and tags are in lower case."""


class Catalogue(NamedTuple):
    askers: Mapping[str, str]  # Each listener's job namespace, by allocation.
    services: Mapping[str, Instances] | None  # By job namespace. None until a server has answered.


class Hello(NamedTuple):
    version: int


class Update(NamedTuple):
    zones: Zones
    listeners: Mapping[str, Listener]  # By allocation.


class Applied(NamedTuple):
    failures: dict[str, str]  # Why an allocation has no listener.


Message = Hello | Update | Applied


def encode(message: Message) -> bytes:
    return json.dumps({"type": type(message).__name__, **message._asdict()}).encode() + b"\n"


def decode(line: bytes) -> Message:
    """Raises ValueError for anything but a message."""
    try:
        match json.loads(line):
            case {"type": "Hello", "version": int(version)}:
                return Hello(version)
            case {"type": "Applied", "failures": dict(failures)}:
                return Applied(failures)
            case {"type": "Update", "zones": dict(zones), "listeners": dict(listeners)}:
                return Update(
                    {
                        network: {name: Service(*fields) for name, fields in zone.items()}
                        for network, zone in zones.items()
                    },
                    {allocation: Listener(*fields) for allocation, fields in listeners.items()},
                )
    except (AttributeError, TypeError):
        pass
    raise ValueError(f"not a message of version {VERSION}: {line[:80]!r}")


def read_catalogue(path: Path) -> Catalogue:
    """One that is missing or damaged knows nothing."""
    try:
        askers, services = json.loads(path.read_bytes())
        return Catalogue(
            dict(askers),
            services
            and {
                space: {name: [Instance(*each) for each in found] for name, found in named.items()}
                for space, named in services.items()
            },
        )
    except (OSError, ValueError, TypeError, AttributeError):
        return Catalogue({}, None)


def write_catalogue(path: Path, catalogue: Catalogue) -> None:
    draft = path.with_suffix(".new")
    draft.touch(0o600)
    draft.write_text(json.dumps(catalogue))
    draft.replace(path)


def conf_values(conf: str, *keywords: str) -> list[list[str]]:
    """The words after one of `keywords`, for each such line of a resolv.conf."""
    lines = (line.partition("#")[0].partition(";")[0].split() for line in conf.splitlines())
    return [words[1:] for words in lines if len(words) > 1 and words[0] in keywords]
