"""`roost acl policy`."""

import click

from roost.cli.command import Group

COMMANDS = {
    "apply": "Create or replace a policy.",
    "list": "List the policies.",
    "info": "Show a policy and its rules.",
    "self": "List the policies of the token in use.",
    "delete": "Delete a policy.",
}


@click.group("policy", cls=Group, package=__name__, summaries=COMMANDS)
def command() -> None:
    """Keep the policies that tokens, roles and jobs are given.

    \b
    Example:
      roost acl policy apply deploy deploy.policy.hcl
    """
