"""Flags that several commands take, and the readers of their values.

A reader raises ValueError with a sentence, which click shows beside the flag's name.
"""

import functools
import ipaddress
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import click

from roost.host.child_environment import is_own_secret
from roost.model.duration import parse_duration
from roost.model.network import (
    DEFAULT_CLUSTER_RANGE,
    DEFAULT_HOST_NETWORK,
    INGRESS,
    LOOPBACK,
    NETWORK_NAME,
)
from roost.model.node import ConfiguredVolume
from roost.model.problem import quoted

_LARGEST_NUMBER = 2**53

_Function = TypeVar("_Function", bound=Callable[..., Any])


def together(*options: Callable[[Any], Any]) -> Callable[[_Function], _Function]:
    """One decorator that gives a command all of these, in this order."""

    def decorate(command: _Function) -> _Function:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def host_and_port(text: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{text}")
        if parts.hostname and parts.port is not None and parts.netloc == text:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise ValueError(f'{quoted(text)} is not a host and port such as "127.0.0.1:4646"')


def ip_and_port(text: str) -> tuple[str, int]:
    host, port = host_and_port(text)
    return str(ipaddress.ip_address(host)), port


def whole_number(text: str | int) -> int:
    digits = str(text)
    if not (digits.isascii() and digits.isdigit()):
        raise ValueError(f"{quoted(digits)} is not a whole number of 0 or more")
    if len(digits) > len(str(_LARGEST_NUMBER)) or int(digits) > _LARGEST_NUMBER:
        raise ValueError(f"{quoted(digits)} is too large")
    return int(digits)


def positive_number(text: str | int) -> int:
    if (number := whole_number(text)) == 0:
        raise ValueError("it must be at least 1")
    return number


def positive_duration(text: str) -> int:
    duration_ns = parse_duration(text)
    if duration_ns <= 0:
        raise ValueError(f"{quoted(text)} is not longer than zero")
    return duration_ns


def name_and_value(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise ValueError(f"{quoted(text)} is not of the form NAME=VALUE")
    return name, value


def _host_volume(text: str) -> tuple[str, ConfiguredVolume]:
    name, _, place = text.partition("=")
    path = place.removesuffix(":ro")
    if not name or not path:
        raise ValueError(f"{quoted(text)} is not of the form NAME=PATH or NAME=PATH:ro")
    if not Path(path).is_dir():
        raise ValueError(f"{quoted(path)} is not a folder")
    return name, ConfiguredVolume(str(Path(path).absolute()), read_only=path != place)


def _variable_name(text: str) -> str:
    if not text or "=" in text or "," in text:
        raise ValueError(f"{quoted(text)} is not the name of one variable")
    if is_own_secret(text):
        raise ValueError(f"{text} is the agent's own secret, which no task gets")
    return text


def _host_network(text: str) -> tuple[str, str]:
    name, _, place = text.partition("=")
    if not NETWORK_NAME.fullmatch(name) or not place:
        raise ValueError(f"{quoted(text)} is not of the form NAME=CIDR or NAME=INTERFACE")
    if name in (DEFAULT_HOST_NETWORK, LOOPBACK, INGRESS):
        raise ValueError(f"{quoted(name)} is built in; choose another name")
    return name, place


def _by_name(
    context: click.Context, param: click.Parameter, given: tuple[tuple[str, object], ...]
) -> dict[str, object]:
    values: dict[str, object] = {}
    for name, value in given:
        if name in values:
            raise click.BadParameter(f"{quoted(name)} is given twice")
        values[name] = value
    return values


def _keep_namespace(context: click.Context, param: click.Parameter, name: str | None) -> None:
    if name == "":
        raise click.BadParameter("it is empty")
    context.meta["namespace"] = name


_namespace = functools.partial(
    click.option,
    metavar="NAME",
    expose_value=False,  # Every `Client` of the command finds it in the context.
    callback=_keep_namespace,
    help="The namespace. Default: ROOST_NAMESPACE, else NOMAD_NAMESPACE, else default.",
)
namespace = _namespace("--namespace", "-n")
namespace_without_n = _namespace("--namespace")
host_volumes = click.option(
    "--host-volume",
    "host_volumes",
    type=_host_volume,
    multiple=True,
    callback=_by_name,
    metavar="NAME=PATH[:ro]",
    help="Offer a folder as a host volume, read-only with :ro. May be repeated.",
)
host_networks = click.option(
    "--host-network",
    "host_networks",
    type=_host_network,
    multiple=True,
    callback=_by_name,
    metavar="NAME=CIDR|INTERFACE",
    help="Name one of this machine's addresses, for a port's host_network. May be repeated.",
)
bind = click.option(
    "--bind",
    type=host_and_port,
    default="127.0.0.1:4646",
    show_default=True,
    metavar="HOST:PORT",
    help="Where to serve the API. Port 0 picks a free one.",
)
cluster_range = click.option(
    "--cluster-range",
    metavar="CIDR",
    help="Unused addresses for nodes and services on overlay networks, fixed at the first start. "
    f"Default: {DEFAULT_CLUSTER_RANGE}.",
)
pass_env = click.option(
    "--pass-env",
    type=_variable_name,
    multiple=True,
    metavar="NAME",
    help="Pass this variable on to raw_exec tasks. It may hold *, and may be repeated.",
)
dns = click.option(
    "--dns",
    type=ip_and_port,
    metavar="IP:PORT",
    help="Answer NAME.service.consul on this address, such as 127.0.0.1:8600.",
)
server = click.option(
    "--server",
    metavar="URL[,URL]",
    help="The server to join, or several. Default: those that other commands use.",
)
notes = click.option(
    "--meta",
    type=name_and_value,
    multiple=True,
    metavar="NAME=VALUE",
    help="A note of your own. May be repeated.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
detach = click.option(
    "--detach", is_flag=True, help="Return as soon as the server has accepted the change."
)
yes = click.option(
    "--yes", "-y", is_flag=True, help="Do not ask when given only the start of a name."
)
