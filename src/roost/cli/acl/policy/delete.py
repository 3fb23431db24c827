"""`roost acl policy delete`."""

import click

from roost.cli import flags
from roost.cli.acl.lookup import complete_policy, find_policy
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.lookup import confirm_guess
from roost.cli.output import say
from roost.model.problem import quoted


@click.command("delete", cls=Command)
@click.argument("policy", shell_complete=complete_policy)
@flags.yes
def command(policy: str, yes: bool) -> None:
    """Delete POLICY. Its tokens, roles and jobs lose at once what it allowed, and what it denied.

    \b
    Example:
      roost acl policy delete deploy
    """
    client = Client()
    name = find_policy(client, policy)
    if not yes:
        confirm_guess(policy, "delete", name)
    client.delete(route("acl", "policy", name))
    say(f"Policy {quoted(name)} is deleted.")
