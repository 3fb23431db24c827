"""`roost stack remove`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.lookup import confirm_guess
from roost.cli.output import say
from roost.cli.stack.members import (
    complete_stack,
    pick_stack,
    volumes_of,
    wait_for_stack,
    warn_of_kept,
)
from roost.model.hints import suggested
from roost.model.problem import counted, quoted


@click.command("remove", cls=Command)
@click.argument("stack", shell_complete=complete_stack)
@click.option(
    "--volumes", is_flag=True, help="Also delete the volumes that it made, with their data."
)
@flags.yes
@flags.namespace
def command(stack: str, volumes: bool, yes: bool) -> None:
    """Stop the services of STACK, wait until they have ended, and remove them and its networks.

    Its volumes are kept, and the next deploy finds its data in them. What is external stays.
    Ctrl-C ends the waiting, and the server finishes the removal.

    \b
    Examples:
      roost stack remove shop
      roost stack remove --volumes shop
    """
    client = Client()
    found = pick_stack(client, stack)
    name = found["Name"]
    if not yes:
        confirm_guess(stack, "remove", name)
    client.delete(route("stack", name), volumes=str(volumes).lower())
    if found["Services"]:
        say(f"Stopping {counted(len(found['Services']), 'service')}.")
    left = wait_for_stack(client, name, lambda now: now["State"] != "removing")
    warn_of_kept(left)
    say(f"Stack {quoted(name)} is removed.", "green")
    if left and not volumes and (kept := volumes_of(client, left)):
        hint = suggested("stack remove", client.namespace, "--volumes", name)
        say(f"It leaves {counted(len(kept), 'volume')}, which `{hint}` deletes.")
