"""`roost acl policy info`."""

import click

from roost.cli import flags
from roost.cli.acl.lookup import complete_policy, find_policy
from roost.cli.acl.policy.common import summary
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.output import print_fields, print_heading, print_json, print_text, warn


@click.command("info", cls=Command)
@click.argument("policy", shell_complete=complete_policy)
@flags.as_json
def command(policy: str, as_json: bool) -> None:
    """Show POLICY and its rules.

    \b
    Example:
      roost acl policy info deploy
    """
    client = Client()
    found = client.get(route("acl", "policy", find_policy(client, policy)))
    if as_json:
        print_json(found)
        return
    print_fields(summary(found))
    print_heading("Rules")
    print_text(found["Rules"].rstrip("\n") + "\n")
    for warning in found.get("Warnings", ()):
        warn(warning)
