"""`roost node pool`."""

import click

from roost.cli.command import Group

COMMANDS = {
    "list": "List the pools.",
    "apply": "Create or change a pool.",
    "move": "Move a node to a pool.",
    "delete": "Delete a pool that is not in use.",
}


@click.group("pool", cls=Group, package=__name__, summaries=COMMANDS)
def command() -> None:
    """List, create, change and delete node pools.

    A job runs only on the nodes of its node_pool. A node's join token decides its pool.

    \b
    Examples:
      roost node pool list
      roost node pool apply gpu --algorithm spread
    """
