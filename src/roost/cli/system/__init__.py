"""`roost system`."""

import click

from roost.cli.command import Group

COMMANDS = {
    "gc": "Forget what has ended, without waiting for it to age.",
}


@click.group("system", cls=Group, package=__name__, summaries=COMMANDS)
def command() -> None:
    """Look after the cluster's own records.

    \b
    Example:
      roost system gc
    """
