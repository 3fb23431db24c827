"""`roost stack`."""

import click

from roost.cli.command import Group

COMMANDS = {
    "config": "Print Compose files as Roost reads them, without a server.",
}


@click.group("stack", cls=Group, package=__name__, summaries=COMMANDS)
def command() -> None:
    """Deploy, inspect and remove stacks, which Compose files describe.

    \b
    Example:
      roost stack config compose.yaml
    """
