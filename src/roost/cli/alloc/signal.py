"""`roost alloc signal`."""

import click

from roost.cli import flags
from roost.cli.alloc.target import find_task
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.lookup import complete_allocation, find_allocation
from roost.cli.output import say, short
from roost.model.problem import quoted


@click.command("signal", cls=Command)
@click.argument("allocation", shell_complete=complete_allocation)
@click.option("--signal", "-s", required=True, metavar="NAME", help="What to send.")
@click.option("--task", metavar="NAME", help="Signal this task alone. Default: each that runs.")
@flags.namespace
def command(allocation: str, signal: str, task: str | None) -> None:
    """Send a signal to the main process of ALLOCATION's tasks.

    \b
    Example:
      roost alloc signal -s SIGHUP --task proxy 5f2c
    """
    client = Client()
    found = find_allocation(client, allocation)
    name = "" if task is None else find_task(client, found, task)
    client.put(route("client", "allocation", found, "signal"), {"Signal": signal, "Task": name})
    whom = f"the task {quoted(name)}" if name else "the running tasks"
    say(f"Sent {signal.upper()} to {whom} of allocation {short(found)}.")
