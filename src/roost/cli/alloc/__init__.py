"""`roost alloc`."""

import click

from roost.cli.command import Group

COMMANDS = {
    "status": "List the allocations, or show one with its tasks' events.",
    "logs": "Print or follow a task's output.",
    "exec": "Run a command inside a running task.",
    "fs": "List or print an allocation's files.",
    "signal": "Send a signal to an allocation's tasks.",
    "restart": "Restart an allocation's tasks in place.",
    "stop": "Stop an allocation, so that another takes its place.",
}


@click.group("alloc", cls=Group, package=__name__, summaries=COMMANDS)
def command() -> None:
    """Inspect allocations, read their logs and files, enter, restart or replace one.

    An allocation is one copy of a group on one node. The start of its id is enough to name it.

    \b
    Examples:
      roost alloc status 5f2c
      roost alloc logs --follow --job web
    """
