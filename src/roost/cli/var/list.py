"""`roost var list`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.describe import namespace_column
from roost.cli.lookup import complete_variable
from roost.cli.output import ago, print_json, print_table, say


@click.command("list", cls=Command)
@click.argument("prefix", default="", shell_complete=complete_variable)
@flags.as_json
@flags.namespace
def command(prefix: str, as_json: bool) -> None:
    """List the variables whose paths start with PREFIX, without their items.

    \b
    Example:
      roost var list nomad/jobs/
    """
    client = Client()
    variables = client.get(route("vars"), prefix=prefix)
    if as_json:
        print_json(variables)
        return
    if not variables:
        say("No variable is there. Make one with `roost var put PATH NAME=VALUE`.")
    print_table(
        [
            namespace_column(client.namespace, each)
            | {
                "Path": each["Path"],
                "Index": each["ModifyIndex"],
                "Changed": ago(each["ModifyTime"]),
            }
            for each in variables
        ]
    )
