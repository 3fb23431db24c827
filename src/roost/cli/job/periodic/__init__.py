"""`roost job periodic`."""

import click

from roost.cli.command import Group

COMMANDS = {
    "force": "Launch a run now.",
}


@click.group("periodic", cls=Group, package=__name__, summaries=COMMANDS)
def command() -> None:
    """Launch a periodic job ahead of its time.

    \b
    Examples:
      roost job periodic force backup
    """
