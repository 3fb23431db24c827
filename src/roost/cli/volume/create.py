"""`roost volume create`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command, Failure
from roost.cli.lookup import complete_node, complete_pool, find_node, find_pool, node_names
from roost.cli.output import print_json, say, short, warn
from roost.model.problem import quoted

_ACCESS_MODES = (
    "single-node-writer",
    "single-node-reader-only",
    "single-node-single-writer",
    "single-node-multi-writer",
)


@click.command("create", cls=Command)
@click.argument("name")
@click.option(
    "--node",
    metavar="NODE",
    shell_complete=complete_node,
    help="Where to make it. Default: the node with the fewest volumes that has none of this name.",
)
@click.option(
    "--node-pool", metavar="POOL", shell_complete=complete_pool, help="Choose a node of this pool."
)
@click.option(
    "--access-mode",
    "access_modes",
    type=click.Choice(_ACCESS_MODES),
    multiple=True,
    metavar="MODE",
    help=f"What jobs may ask for: {', '.join(_ACCESS_MODES)}. May be repeated. Default: all.",
)
@click.option("--mode", metavar="OCTAL", help="The folder's permissions. Default: 0700.")
@click.option("--uid", type=flags.whole_number, metavar="ID", help="The folder's owner.")
@click.option("--gid", type=flags.whole_number, metavar="ID", help="The folder's group.")
@flags.detach
@flags.as_json
@flags.namespace
def command(
    name: str,
    node: str | None,
    node_pool: str | None,
    access_modes: tuple[str, ...],
    detach: bool,
    as_json: bool,
    **parameters: str | int | None,
) -> None:
    """Make an empty host volume called NAME, and wait until it is ready.

    A job asks for it with a volume block whose source is NAME. For a group of several replicas,
    make one of that name on each of several nodes.

    \b
    Examples:
      roost volume create data
      roost volume create data --node worker-3 --access-mode single-node-single-writer
    """
    client = Client()
    request = {
        "Name": name,
        "Namespace": client.namespace,
        "PluginID": "mkdir",
        "NodeID": "" if node is None else find_node(client, node)["ID"],
        "NodePool": "" if node_pool is None else find_pool(client, node_pool),
        "RequestedCapabilities": [
            {"AccessMode": mode, "AttachmentMode": "file-system"}
            for mode in access_modes or _ACCESS_MODES
        ],
        "Parameters": {key: str(value) for key, value in parameters.items() if value is not None},
    }
    answer = client.put(route("volume", "host", "create"), {"Volume": request})
    for warning in (answer.get("Warnings") or "").splitlines():
        warn(warning)
    volume, home = answer["Volume"], route("node", answer["Volume"]["NodeID"])
    node_name = node_names(client).get(volume["NodeID"])  # None if the token may not read nodes.
    where = quoted(node_name) if node_name else short(volume["NodeID"])
    title = f"{quoted(name)} ({short(volume['ID'])}) on node {where}"

    def is_away() -> bool:
        return node_name is None or client.get(home)["Status"] != "ready"

    if not detach:
        volume = client.get_when(
            route("volume", "host", volume["ID"]),
            lambda now: now["State"] != "pending" or is_away(),
        )
        if volume["State"] == "pending":
            raise Failure(f"volume {title} is made only once that node is heard from again")
        if volume["State"] != "ready":
            raise Failure(f"volume {title} could not be made: {volume['StateDescription']}")
    if as_json:
        print_json(volume)
    elif detach:
        say(f"Volume {title} is being made.")
    else:
        say(f"Volume {title} is ready, at {volume['HostPath']}.", "green")
