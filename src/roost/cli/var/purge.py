"""`roost var purge`."""

import click

from roost.cli import flags
from roost.cli.client import Client
from roost.cli.command import Command
from roost.cli.lookup import complete_variable
from roost.cli.output import say
from roost.cli.var.paths import check_index, checking, read_variable, variable_route
from roost.model.problem import quoted


@click.command("purge", cls=Command)
@click.argument("path", shell_complete=complete_variable)
@check_index
@flags.namespace
def command(path: str, check_index: int | None) -> None:
    """Delete the variable at PATH, which must be given whole. No copy is kept.

    \b
    Example:
      roost var purge nomad/jobs/web
    """
    client = Client()
    read_variable(client, path)  # The API would not tell of a misspelt path.
    with checking(path, check_index) as query:
        client.delete(variable_route(path), **query)
    say(f"Variable {quoted(path)} is purged.")
