"""`roost volume disk delete`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.describe import claimant
from roost.cli.lookup import confirm_guess, pick
from roost.cli.output import say, short


@click.command("delete", cls=Command)
@click.argument("disk")
@flags.yes
@flags.namespace
def command(disk: str, yes: bool) -> None:
    """Delete the sticky disk DISK (an id), with its files. One that is in use is refused.

    \b
    Example:
      roost volume disk delete 5f2c81d0
    """
    client = Client()
    disks = {each["ID"]: each for each in client.get(route("volumes", "disks")) or ()}
    found = disks[pick("sticky disk", disk, disks)]
    if not yes:
        confirm_guess(disk, "delete", short(found["ID"]), found["ID"])
    client.delete(route("volumes", "disk", found["ID"]))
    say(f"Sticky disk {short(found['ID'])} of {claimant(found)} is being deleted.")
