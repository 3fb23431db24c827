"""`roost network remove`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.lookup import complete_network, confirm_guess, find_network
from roost.cli.output import say
from roost.model.problem import quoted


@click.command("remove", cls=Command)
@click.argument("network", shell_complete=complete_network)
@flags.yes
def command(network: str, yes: bool) -> None:
    """Remove NETWORK. That is refused while any of its addresses is held or quarantined.

    \b
    Example:
      roost network remove app
    """
    client = Client()
    name = find_network(client, network)
    if not yes:
        confirm_guess(network, "remove", name)
    client.delete(route("network", name))
    say(f"Network {quoted(name)} is removed.")
