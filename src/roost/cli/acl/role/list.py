"""`roost acl role list`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.output import Json, print_json, print_table, short


@click.command("list", cls=Command)
@flags.as_json
def command(as_json: bool) -> None:
    """List the roles and their policies. A client token sees only its own.

    \b
    Example:
      roost acl role list
    """
    roles = Client().get(route("acl", "roles"))
    if as_json:
        print_json(roles)
    else:
        print_table([_row(role) for role in sorted(roles, key=lambda role: role["Name"])])


def _row(role: Json) -> dict[str, object]:
    return {
        "ID": short(role["ID"]),
        "Name": role["Name"],
        "Policies": ", ".join(each["Name"] for each in role["Policies"]),
        "Description": role["Description"],
    }
