"""`roost install` and `roost uninstall`."""

import ipaddress
from pathlib import Path

import click

from roost.cli.cluster import as_url
from roost.cli.clusters import cluster_name
from roost.cli.command import Command
from roost.cli.daemon import node_flags
from roost.cli.install.systemd import managing_services

_BOTH = ("server", "node")
_roles = click.argument("roles", nargs=-1, type=click.Choice(_BOTH), metavar="[server] [node]")


def _own_address(text: str) -> str:
    address = ipaddress.ip_address(text)
    if address.is_unspecified or address.is_multicast or "%" in text:
        raise ValueError(f"{text} is not an address that others can dial")
    return str(address)


@click.command("install", cls=Command)
@_roles
@click.option(
    "--join", metavar="TOKEN", help="Join a cluster with this token. Default: ROOST_JOIN_TOKEN."
)
@click.option(
    "--join-file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Read the join token from this file.",
)
@click.option("--server", metavar="URL", help="A server of the cluster to join.")
@click.option(
    "--advertise",
    type=_own_address,
    metavar="IP",
    help="Where other machines reach this one. Default: the address that reaches --server, "
    "else that of the default route.",
)
@click.option(
    "--open-firewall", is_flag=True, help="Open Roost's own ports, if ufw or firewalld closes them."
)
@click.option(
    "--cluster-name",
    "name",
    type=cluster_name,
    metavar="NAME",
    help="Save the cluster under this name, for `roost cluster use`. Default: the host's name.",
)
def install(
    roles: tuple[str, ...],
    join: str | None,
    join_file: Path | None,
    server: str | None,
    advertise: str | None,
    open_firewall: bool,
    name: str | None,
) -> None:
    """Make this machine a server, a node or, with neither word, both. Run it as root.

    It installs and starts their systemd services, and waits until they serve. On a server, it
    prints the commands for the next machines. Repeating it is harmless. Settings are kept in
    /etc/roost/server.toml and node.toml, whose keys are the flags of `roost server` and `node`.

    \b
    Examples:
      sudo roost install --open-firewall
      sudo roost install node --join TOKEN --server https://10.0.0.5:4646
    """
    token = node_flags.join_token(join, join_file)
    if token and not server:
        raise click.UsageError("a join token needs --server, such as https://10.0.0.5:4646")
    if server is not None and not token:
        raise click.UsageError("--server needs --join; `roost install` on a server prints both")
    if token and server:
        if "," in server:
            raise click.UsageError("--server takes one URL; the machine learns the others from it")
        server = as_url(server if "://" in server or not token.pin else f"https://{server}")
    with managing_services():
        from roost.cli.install.plan import Request
        from roost.cli.install.setup import set_up

        set_up(Request(roles or _BOTH, token, server or "", advertise), open_firewall, name)


@click.command("uninstall", cls=Command)
@_roles
@click.option(
    "--delete-data",
    is_flag=True,
    help="Also delete the settings, the server's state and the node's volumes, for good.",
)
@click.option("--force", is_flag=True, help="Remove a server that the others still count on.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def uninstall(roles: tuple[str, ...], delete_data: bool, force: bool, yes: bool) -> None:
    """Remove this machine's server, its node or, with neither word, both. Run it as root.

    It stops the node's tasks, and removes the services, interfaces and firewall rules. Settings,
    state and volumes stay, so that `roost install` brings everything back.

    \b
    Examples:
      sudo roost uninstall
      sudo roost uninstall node --delete-data --yes
    """
    with managing_services():
        from roost.cli.install.removal import remove

        remove(roles or _BOTH, delete_data=delete_data, force=force, ask=not yes)
