"""`roost acl role`."""

import click

from roost.cli.command import Group

COMMANDS = {
    "apply": "Create or change a role.",
    "list": "List the roles and their policies.",
    "delete": "Delete a role.",
}


@click.group("role", cls=Group, package=__name__, summaries=COMMANDS)
def command() -> None:
    """Name sets of policies, so that one change reaches every token with the role.

    \b
    Example:
      roost acl role apply developer --policy deploy --policy logs
    """
