"""`roost secret`."""

import click

from roost.cli.command import Group

COMMANDS = {
    "create": "Make a secret from a file, or replace its content.",
    "list": "List the secrets, without their contents.",
    "remove": "Remove a secret.",
}


@click.group("secret", cls=Group, package=__name__, summaries=COMMANDS)
def command() -> None:
    """Keep the secrets that Compose files mark as external.

    \b
    Examples:
      roost secret create site.pem site.pem
      roost secret list
    """
