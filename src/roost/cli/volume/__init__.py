"""`roost volume`."""

import click

from roost.cli.command import Group

COMMANDS = {
    "create": "Make a volume on a node.",
    "list": "List the volumes.",
    "status": "Show a volume with its claims and users.",
    "delete": "Delete a volume and its files.",
    "claim": "List and delete the claims of sticky replicas.",
    "disk": "List and delete sticky disks.",
}


@click.group("volume", cls=Group, package=__name__, summaries=COMMANDS)
def command() -> None:
    """Create, inspect and delete host volumes and the claims on them.

    A host volume is a folder on one node that outlives allocations. Several nodes may each have a
    volume of the same name.

    \b
    Examples:
      roost volume create data --node worker-3
      roost volume claim list
    """
