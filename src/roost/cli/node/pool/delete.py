"""`roost node pool delete`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.lookup import complete_pool, confirm_guess, find_pool
from roost.cli.output import say
from roost.model.problem import quoted


@click.command("delete", cls=Command)
@click.argument("pool", shell_complete=complete_pool)
@flags.yes
def command(pool: str, yes: bool) -> None:
    """Delete POOL, which must have no node, and no job that is not stopped.

    \b
    Example:
      roost node pool delete gpu
    """
    client = Client()
    name = find_pool(client, pool)
    if not yes:
        confirm_guess(pool, "delete", name)
    client.delete(route("node", "pool", name))
    say(f"Node pool {quoted(name)} is deleted.")
