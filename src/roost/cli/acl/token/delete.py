"""`roost acl token delete`."""

import click

from roost.cli import flags
from roost.cli.acl.lookup import complete_token, find_token
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.lookup import confirm_guess
from roost.cli.output import say, short
from roost.model.problem import quoted


@click.command("delete", cls=Command)
@click.argument("token", shell_complete=complete_token)
@flags.yes
def command(token: str, yes: bool) -> None:
    """Delete TOKEN, which also ends the requests that it has open.

    \b
    Example:
      roost acl token delete ci
    """
    client = Client()
    found = find_token(client, token)
    name = found["Name"] or short(found["ID"])
    if not yes:
        confirm_guess(token, "delete", name, found["ID"])
    client.delete(route("acl", "token", found["ID"]))
    say(f"Token {quoted(name)} is deleted.")
