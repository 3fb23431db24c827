"""`roost volume claim`."""

import click

from roost.cli.command import Group

COMMANDS = {
    "list": "List the claims.",
    "delete": "Free a replica to take another volume.",
}


@click.group("claim", cls=Group, package=__name__, summaries=COMMANDS)
def command() -> None:
    """List and delete claims.

    A claim binds one replica of a job to the sticky volume that it first used, or a stack's
    replica to the node whose path it writes.

    \b
    Examples:
      roost volume claim list --job db
      roost volume claim delete 5f2c81d0
    """
