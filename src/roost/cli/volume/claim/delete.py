"""`roost volume claim delete`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.describe import claimant
from roost.cli.lookup import complete_claim, confirm_guess, find_claim
from roost.cli.output import say, short
from roost.model.problem import quoted


@click.command("delete", cls=Command)
@click.argument("claim", shell_complete=complete_claim)
@flags.yes
@flags.namespace
def command(claim: str, yes: bool) -> None:
    """Delete CLAIM, so that its replica may next take another volume or node, without its data.

    No file is touched, and a running allocation keeps the volume that it has.

    \b
    Example:
      roost volume claim delete 5f2c81d0
    """
    client = Client()
    found = find_claim(client, claim)
    if not yes:
        confirm_guess(claim, "delete", short(found["ID"]), found["ID"])
    client.delete(route("volumes", "claim", found["ID"]))
    kind = "volume" if found["VolumeID"] else "path"
    say(f"{claimant(found)} is no longer bound to {kind} {quoted(found['VolumeName'])}.")
