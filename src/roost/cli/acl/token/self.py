"""`roost acl token self`."""

import click

from roost.cli import flags
from roost.cli.acl.token.common import print_token
from roost.cli.client import Client, route
from roost.cli.command import Command


@click.command("self", cls=Command)
@flags.as_json
def command(as_json: bool) -> None:
    """Show the token in use, without its secret.

    \b
    Example:
      roost acl token self
    """
    print_token(Client().get(route("acl", "token", "self")), as_json)
