"""`roost acl token`."""

import click

from roost.cli.command import Group

COMMANDS = {
    "create": "Make a token, and show its secret once.",
    "list": "List the tokens.",
    "info": "Show a token.",
    "self": "Show the token in use.",
    "update": "Change a token's name, type, policies or roles.",
    "delete": "Delete a token.",
}


@click.group("token", cls=Group, package=__name__, summaries=COMMANDS)
def command() -> None:
    """Make, inspect and delete tokens. One is named by its name or its accessor, never its secret.

    \b
    Example:
      roost acl token create --name ci --policy deploy --ttl 720h
    """
