"""The flags by which a node's operator says what containers may do, and where images come from."""

import posixpath
from collections.abc import Callable
from typing import Any

import click

from roost.cli import flags
from roost.model.allowances import Allowances
from roost.model.problem import quoted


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


container_flags = flags.together(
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
