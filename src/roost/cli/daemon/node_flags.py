"""The flags by which a node joins a cluster, and says what it offers and allows its tasks."""

import ipaddress
import os
import posixpath
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from roost.cli import flags
from roost.cli.command import Failure
from roost.cli.daemon.common_flags import host_and_port
from roost.host.child_environment import is_own_secret
from roost.model.allowances import Allowances
from roost.model.network import DEFAULT_HOST_NETWORK, INGRESS, LOOPBACK, NETWORK_NAME
from roost.model.node import ConfiguredVolume
from roost.model.problem import quoted
from roost.model.text import decode

if TYPE_CHECKING:
    from roost.model.credentials import JoinToken

_JOIN_VARIABLE = "ROOST_JOIN_TOKEN"
_MOST_TOKEN_BYTES = 4096
_FILE = click.Path(dir_okay=False, path_type=Path)

join = flags.together(
    click.option(
        "--join",
        metavar="TOKEN",
        help=f"Get a credential of the node's own with this join token. Default: {_JOIN_VARIABLE}.",
    ),
    click.option("--join-file", type=_FILE, help="Read the join token from this file."),
    click.option(
        "--ca-file",
        type=_FILE,
        help="Trust this authority for servers. Default: ROOST_CACERT, else NOMAD_CACERT.",
    ),
)


def join_token(given: str | None, file: Path | None) -> "JoinToken | None":
    from roost.model.credentials import parse_join_token

    if given is not None and file:
        raise click.UsageError("give --join or --join-file, and not both")
    source, text = (
        ("--join", given)
        if given is not None
        else (_JOIN_VARIABLE, os.environ.get(_JOIN_VARIABLE) or None)
    )
    try:
        if file:
            source = f"--join-file {file}"
            with file.open("rb") as opened:
                text = decode(opened.read(_MOST_TOKEN_BYTES))
        return None if text is None else parse_join_token(text)
    except (OSError, ValueError) as error:
        raise Failure(f"{source}: {getattr(error, 'strerror', error)}") from None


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


def _ip_and_port(text: str) -> tuple[str, int]:
    host, port = host_and_port(text)
    return str(ipaddress.ip_address(host)), port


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
pass_env = click.option(
    "--pass-env",
    type=_variable_name,
    multiple=True,
    metavar="NAME",
    help="Pass this variable on to raw_exec tasks. It may hold *, and may be repeated.",
)
dns = click.option(
    "--dns",
    type=_ip_and_port,
    metavar="IP:PORT",
    help="Answer NAME.service.consul on this address, such as 127.0.0.1:8600.",
)


def _absolute_path(text: str) -> str:
    if not text.startswith("/"):
        raise ValueError(f"{quoted(text)} is not an absolute path")
    return "/" + posixpath.normpath(text).lstrip("/")


def _host_path(text: str) -> tuple[str, bool]:
    return _absolute_path(text.removesuffix(":ro")), text.endswith(":ro")


def _capability(text: str) -> str:
    from roost.model.container.capabilities import capability

    try:
        return capability(text)
    except ValueError as error:
        raise ValueError(f"it {error}") from None


def _registry(text: str) -> str:
    if not text or "/" in text or any(map(str.isspace, text)):
        raise ValueError(f"{quoted(text)} is not of the form HOST or HOST:PORT")
    return text


def _repeated(name: str, read: Callable[[str], object], metavar: str, help: str) -> Any:
    help = f"{help} May be repeated."
    return click.option(name, type=read, multiple=True, metavar=metavar, help=help)


containers = flags.together(
    _repeated(
        "--allow-host-path",
        _host_path,
        "PATH[:ro]",
        "Let containers mount this path and all below it, read-only with :ro.",
    ),
    _repeated(
        "--shared-path",
        _absolute_path,
        "PATH",
        "Other nodes have the same files here, so a stack that binds it may move."
        " NFS, SMB, Ceph and the like are found without this.",
    ),
    _repeated(
        "--allow-device", _absolute_path, "PATH", "Let containers use this device, or all below it."
    ),
    _repeated(
        "--allow-capability",
        _capability,
        "NAME",
        "Let containers add this capability, or `all`, to Docker's defaults.",
    ),
    click.option(
        "--allow-host-namespaces",
        is_flag=True,
        help="Let containers share the node's processes, IPC, host name and view of cgroups.",
    ),
    click.option(
        "--allow-remote-volumes", is_flag=True, help="Let containers mount NFS and SMB shares."
    ),
    click.option(
        "--allow-privileged",
        is_flag=True,
        help="Let containers be privileged, and do all that the other --allow flags let them.",
    ),
    _repeated(
        "--insecure-registry",
        _registry,
        "HOST[:PORT]",
        "Pull from this registry even without a valid certificate, or over plain HTTP.",
    ),
)
"""The command takes their values as `**keywords`, for `container_settings`."""


def container_settings(given: dict[str, Any]) -> dict[str, Any]:
    """Fields of a `NodeConfig`."""
    paths = given["allow_host_path"]
    allowances = Allowances(
        privileged=given["allow_privileged"],
        host_namespaces=given["allow_host_namespaces"],
        remote_volumes=given["allow_remote_volumes"],
        capabilities=given["allow_capability"],
        devices=given["allow_device"],
        host_paths=tuple(path for path, read_only in paths if not read_only),
        read_only_host_paths=tuple(path for path, read_only in paths if read_only),
    )
    return {
        "allowances": allowances,
        "shared_paths": given["shared_path"],
        "insecure_registries": given["insecure_registry"],
    }
