"""`roost acl policy self`."""

import click

from roost.cli import flags
from roost.cli.acl.policy.common import print_policies
from roost.cli.client import Client, route
from roost.cli.command import Command


@click.command("self", cls=Command)
@flags.as_json
def command(as_json: bool) -> None:
    """List the policies of the token in use, with those of its roles. A management token sees all.

    \b
    Example:
      roost acl policy self
    """
    print_policies(Client().get(route("acl", "policy", "self")), as_json)
