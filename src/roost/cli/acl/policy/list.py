"""`roost acl policy list`."""

import click

from roost.cli import flags
from roost.cli.acl.policy.common import print_policies
from roost.cli.client import Client, route
from roost.cli.command import Command


@click.command("list", cls=Command)
@flags.as_json
def command(as_json: bool) -> None:
    """List the policies. A client token sees only its own.

    \b
    Example:
      roost acl policy list
    """
    print_policies(Client().get(route("acl", "policies")), as_json)
