"""`roost network create`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.output import print_json, say
from roost.model.problem import quoted


@click.command("create", cls=Command)
@click.argument("name")
@click.option("--subnet", metavar="CIDR", help="From a /16 to a /30. Default: a free /22.")
@flags.as_json
def command(name: str, subnet: str | None, as_json: bool) -> None:
    """Make the overlay network NAME. Work that waits for it starts at once.

    Making one that exists changes nothing, and is an error only if the subnet differs.

    \b
    Examples:
      roost network create app
      roost network create app --subnet 10.200.0.0/24
    """
    if "" in (name, subnet):  # As from a shell variable that is not set.
        raise click.UsageError(f"the {'subnet' if name else 'name'} is empty")
    network = Client().put(route("network", name), {"Subnet": subnet})
    if as_json:
        print_json(network)
        return
    room = f"{network['Free']} of {network['Size']} addresses free"
    say(f"Network {quoted(name)} is {network['Subnet']}, with {room}.")
