"""`roost scheduler`."""

import click

from roost.cli.command import Group

COMMANDS = {
    "status": "Show the scheduler's settings.",
    "set": "Change the scheduler's settings.",
}


@click.group("scheduler", cls=Group, package=__name__, summaries=COMMANDS)
def command() -> None:
    """Show or change how the cluster places work.

    \b
    Examples:
      roost scheduler status
      roost scheduler set --algorithm spread
    """
