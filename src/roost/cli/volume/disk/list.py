"""`roost volume disk list`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.describe import claimant
from roost.cli.lookup import node_names
from roost.cli.output import print_json, print_table, say, short


@click.command("list", cls=Command)
@flags.as_json
@flags.namespace
def command(as_json: bool) -> None:
    """List which replica has a sticky disk on which node.

    \b
    Example:
      roost volume disk list
    """
    client = Client()
    disks = sorted(client.get(route("volumes", "disks")) or (), key=claimant)
    if as_json:
        print_json(disks)
        return
    if not disks:
        say("There are no sticky disks.")
    nodes = node_names(client)
    print_table(
        [
            {
                "ID": short(disk["ID"]),
                "Replica": claimant(disk),
                "Node": nodes.get(disk["NodeID"], short(disk["NodeID"])),
                "State": "in use" if disk["InUse"] else "kept",
            }
            for disk in disks
        ]
    )
