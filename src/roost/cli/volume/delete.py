"""`roost volume delete`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.lookup import complete_node, complete_volume, confirm_guess, find_volume
from roost.cli.output import say
from roost.model.problem import quoted


@click.command("delete", cls=Command)
@click.argument("volume", shell_complete=complete_volume)
@click.option("--node", metavar="NODE", shell_complete=complete_node, help="The one on this node.")
@click.option("--force", is_flag=True, help="Delete the claims on it too.")
@flags.yes
@flags.namespace
def command(volume: str, node: str | None, force: bool, yes: bool) -> None:
    """Delete VOLUME (a name or an id). If Roost made its folder, the files in it go too.

    A volume that is in use is refused, and so is one that a replica claims, without --force.

    \b
    Example:
      roost volume delete data --node worker-3
    """
    client = Client()
    found = find_volume(client, volume, node)
    if not yes:
        confirm_guess(volume, "delete", found["Name"], found["ID"])
    client.delete(route("volume", "host", found["ID"]), force="true" if force else "false")
    say(f"Volume {quoted(found['Name'])} on node {quoted(found['NodeName'])} is being deleted.")
