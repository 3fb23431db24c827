"""`roost acl token list`."""

import click

from roost.cli import flags
from roost.cli.acl.token.common import summary
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.output import print_json, print_table, short


@click.command("list", cls=Command)
@flags.as_json
def command(as_json: bool) -> None:
    """List the tokens, oldest first.

    \b
    Example:
      roost acl token list
    """
    tokens = Client().get(route("acl", "tokens"))
    if as_json:
        print_json(tokens)
    else:
        print_table([summary(each) | {"Accessor": short(each["AccessorID"])} for each in tokens])
