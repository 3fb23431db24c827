"""`roost namespace list`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.output import print_json, print_table


@click.command("list", cls=Command)
@flags.as_json
def command(as_json: bool) -> None:
    """List the namespaces.

    \b
    Example:
      roost namespace list
    """
    namespaces = Client().get(route("namespaces"))
    if as_json:
        print_json(namespaces)
    else:
        print_table([{key: each[key] for key in ("Name", "Description")} for each in namespaces])
