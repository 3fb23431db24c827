"""`roost alloc`."""

import click

from roost.cli.command import Group

COMMANDS = {
    "status": "List the allocations, or show one with its tasks' events.",
    "logs": "Print or follow a task's output.",
    "stop": "Stop an allocation, so that another takes its place.",
}


@click.group("alloc", cls=Group, package=__name__, summaries=COMMANDS)
def command() -> None:
    """Inspect allocations, read their logs, or replace one.

    An allocation is one copy of a group on one node. The start of its id is enough to name it.

    \b
    Examples:
      roost alloc status 5f2c
      roost alloc logs --follow --job web
    """
