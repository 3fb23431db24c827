"""`roost join-token revoke`."""

import click

from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.lookup import pick
from roost.cli.output import say, short


@click.command("revoke", cls=Command)
@click.argument("token_id", metavar="ID")
def command(token_id: str) -> None:
    """Let no more machines join with the token ID. Those that have joined stay.

    \b
    Example:
      roost join-token revoke 5b0e71c2
    """
    client = Client()
    found = pick("join token", token_id, [each["ID"] for each in client.get(route("join-tokens"))])
    client.delete(route("join-token", found))
    say(f"Join token {short(found)} is revoked.")
