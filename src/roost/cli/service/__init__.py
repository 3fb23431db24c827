"""`roost service`."""

import click

from roost.cli.command import Group

COMMANDS = {
    "list": "List the services, with their tags.",
    "info": "Show the addresses of a service.",
}


@click.group("service", cls=Group, package=__name__, summaries=COMMANDS)
def command() -> None:
    """List the catalogue's services and their addresses.

    \b
    Examples:
      roost service list
      roost service info web
    """
