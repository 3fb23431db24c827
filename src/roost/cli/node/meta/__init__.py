"""`roost node meta`."""

import click

from roost.cli.command import Group

COMMANDS = {
    "read": "Show a node's meta, and where each value comes from.",
    "apply": "Set or unset values in a node's meta.",
}


@click.group("meta", cls=Group, package=__name__, summaries=COMMANDS)
def command() -> None:
    """Read or change the values that jobs see as ${meta.NAME}, while the node runs.

    \b
    Examples:
      roost node meta read worker-3
      roost node meta apply worker-3 disk=ssd
    """
