"""`roost volume disk`."""

import click

from roost.cli.command import Group

COMMANDS = {
    "list": "List the sticky disks.",
    "delete": "Delete a sticky disk that nothing uses.",
}


@click.group("disk", cls=Group, package=__name__, summaries=COMMANDS)
def command() -> None:
    """List and delete sticky disks.

    A sticky disk stays on its node when its replica stops or moves, until the replica returns.

    \b
    Examples:
      roost volume disk list
      roost volume disk delete 5f2c81d0
    """
