"""`roost network create`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.lookup import check_one_namespace
from roost.cli.output import print_json, say
from roost.model.problem import quoted


@click.command("create", cls=Command)
@click.argument("name")
@click.option("--subnet", metavar="CIDR", help="From a /16 to a /30. Default: a free /22.")
@click.option("--internal", is_flag=True, help="Let nothing outside it be reached through it.")
@click.option(
    "--share",
    "guests",
    metavar="NAMESPACE",
    multiple=True,
    help="Let this namespace's jobs join it too, or with `*` any namespace's. May be repeated.",
)
@flags.as_json
@flags.namespace
def command(
    name: str, subnet: str | None, internal: bool, guests: tuple[str, ...], as_json: bool
) -> None:
    """Make the overlay network NAME. Work that waits for it starts at once.

    It belongs to the namespace, and no other's jobs can join it. Making one that exists changes
    only what the options name, and is an error if the subnet differs.

    \b
    Examples:
      roost network create app
      roost network create app --subnet 10.200.0.0/24
      roost network create proxy --share '*'
    """
    if "" in (name, subnet):  # As from a shell variable that is not set.
        raise click.UsageError(f"the {'subnet' if name else 'name'} is empty")
    client = Client()
    check_one_namespace(client, "network")
    wanted = {"Subnet": subnet, "Internal": internal or None, "SharedWith": guests or None}
    network = client.put(route("network", name), wanted)
    if as_json:
        print_json(network)
        return
    room = f"{network['Free']} of {network['Size']} addresses free"
    say(f"Network {quoted(name)} is {network['Subnet']}, with {room}.")
