"""`roost config`."""

import click

from roost.cli.command import Group

COMMANDS = {
    "create": "Make a config from a file, or replace its content.",
    "list": "List the configs, without their contents.",
    "remove": "Remove a config.",
}


@click.group("config", cls=Group, package=__name__, summaries=COMMANDS)
def command() -> None:
    """Keep the configs that Compose files mark as external.

    \b
    Examples:
      roost config create site.pem site.pem
      roost config list
    """
