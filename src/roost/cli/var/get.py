"""`roost var get`."""

import click

from roost.cli import flags
from roost.cli.client import Client
from roost.cli.command import Command, Failure
from roost.cli.lookup import complete_variable
from roost.cli.output import ago, print_fields, print_heading, print_json, print_table, print_text
from roost.cli.var.paths import read_variable
from roost.model.problem import did_you_mean, quoted


@click.command("get", cls=Command)
@click.argument("path", shell_complete=complete_variable)
@click.option("--item", metavar="NAME", help="Print only this item's value, as it is.")
@flags.as_json
@flags.namespace
def command(path: str, item: str | None, as_json: bool) -> None:
    """Print the items of the variable at PATH.

    \b
    Examples:
      roost var get nomad/jobs/web
      roost var get --item key nomad/jobs/web > key.pem
    """
    variable = read_variable(Client(), path)
    items = variable["Items"]
    if item is not None:
        if item not in items:
            raise Failure(f"the variable has no item {quoted(item)}{did_you_mean(item, items)}")
        (print_json if as_json else print_text)(items[item])
    elif as_json:
        print_json(variable)
    else:
        changed = ago(variable["ModifyTime"])
        print_fields(
            {"Path": variable["Path"], "Index": variable["ModifyIndex"], "Changed": changed}
        )
        print_heading("Items")
        print_table([{"Name": name, "Value": value} for name, value in sorted(items.items())])
