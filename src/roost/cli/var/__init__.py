"""`roost var`."""

import click

from roost.cli.command import Group

COMMANDS = {
    "list": "List the variables, without their items.",
    "get": "Print the items of a variable.",
    "put": "Create a variable, or replace its items.",
    "purge": "Delete a variable.",
}


@click.group("var", cls=Group, package=__name__, summaries=COMMANDS)
def command() -> None:
    """Keep variables, which jobs read in their templates.

    A variable is a path with named items. The server keeps the items encrypted.

    \b
    Examples:
      roost var put nomad/jobs/web password=@password.txt
      roost var get nomad/jobs/web
    """
