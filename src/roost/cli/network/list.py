"""`roost network list`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.network.fields import network_fields
from roost.cli.output import print_json, print_table, say


@click.command("list", cls=Command)
@flags.as_json
def command(as_json: bool) -> None:
    """List the overlay networks, with their owners and how many addresses each has held and free.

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
    print_table(list(map(network_fields, networks)))
