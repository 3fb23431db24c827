"""`roost network list`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.output import print_json, print_table, say

_COLUMNS = ("Name", "Subnet", "Held", "Quarantined", "Free")


@click.command("list", cls=Command)
@flags.as_json
def command(as_json: bool) -> None:
    """List the overlay networks, with how many addresses each has held and free.

    \b
    Example:
      roost network list
    """
    networks = Client().get(route("networks"))
    if as_json:
        print_json(networks)
        return
    if not networks:
        say("There are no networks. Make one with `roost network create NAME`.")
    print_table([{column: network[column] for column in _COLUMNS} for network in networks])
