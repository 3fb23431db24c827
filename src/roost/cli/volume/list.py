"""`roost volume list`."""

from collections import defaultdict

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.describe import claimant
from roost.cli.lookup import complete_node, list_volumes
from roost.cli.output import print_json, print_table, say, short


@click.command("list", cls=Command)
@click.option("--node", metavar="NODE", shell_complete=complete_node, help="Only this node's.")
@flags.as_json
@flags.namespace
def command(node: str | None, as_json: bool) -> None:
    """List the host volumes, with the replicas that claim them.

    Those that a node offers with --host-volume are in `roost node status NODE` instead.

    \b
    Examples:
      roost volume list
      roost volume list --node worker-3
    """
    client = Client()
    volumes = list_volumes(client, node)
    if as_json:
        print_json(volumes)
        return
    if not volumes:
        say("There are no volumes. Make one with `roost volume create NAME`.")
    claimants = defaultdict(list)
    for claim in client.get(route("volumes", "claims")) or ():
        claimants[claim["VolumeID"]].append(claimant(claim))
    print_table(
        [
            {
                "ID": short(volume["ID"]),
                "Name": volume["Name"],
                "Node": volume["NodeName"],
                "State": volume["State"],
                "Claimed by": ", ".join(sorted(claimants[volume["ID"]])),
            }
            for volume in volumes
        ]
    )
