"""`roost acl token info`."""

import click

from roost.cli import flags
from roost.cli.acl.lookup import complete_token, find_token
from roost.cli.acl.token.common import print_token
from roost.cli.client import Client, route
from roost.cli.command import Command


@click.command("info", cls=Command)
@click.argument("token", shell_complete=complete_token)
@flags.as_json
def command(token: str, as_json: bool) -> None:
    """Show TOKEN, without its secret.

    \b
    Example:
      roost acl token info ci
    """
    client = Client()
    print_token(client.get(route("acl", "token", find_token(client, token)["ID"])), as_json)
