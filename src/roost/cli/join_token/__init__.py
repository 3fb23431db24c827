"""`roost join-token`."""

import click

from roost.cli.command import Group

COMMANDS = {
    "create": "Make a token with which machines can join.",
    "list": "List the join tokens that are still good.",
    "revoke": "Let no more machines join with a token.",
}


@click.group("join-token", cls=Group, package=__name__, summaries=COMMANDS)
def command() -> None:
    """Create, list and revoke the tokens with which nodes join.

    A join token tells a node which authority to trust, and gets it a credential of its own.

    \b
    Examples:
      roost join-token create --ttl 1h
      roost node --server https://10.0.0.5:4646 --join TOKEN --data-dir /var/lib/roost/node
    """
