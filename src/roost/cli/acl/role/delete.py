"""`roost acl role delete`."""

import click

from roost.cli import flags
from roost.cli.acl.lookup import complete_role, find_role
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.lookup import confirm_guess
from roost.cli.output import say
from roost.model.problem import quoted


@click.command("delete", cls=Command)
@click.argument("role", shell_complete=complete_role)
@flags.yes
def command(role: str, yes: bool) -> None:
    """Delete ROLE. Its tokens lose its policies at once.

    \b
    Example:
      roost acl role delete developer
    """
    client = Client()
    found = find_role(client, role)
    if not yes:
        confirm_guess(role, "delete", found["Name"], found["ID"])
    client.delete(route("acl", "role", found["ID"]))
    say(f"Role {quoted(found['Name'])} is deleted.")
