"""`roost alloc restart`."""

import click

from roost.cli import flags
from roost.cli.alloc.target import find_task
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.lookup import complete_allocation, find_allocation
from roost.cli.output import say, short
from roost.model.problem import quoted


@click.command("restart", cls=Command)
@click.argument("allocation", shell_complete=complete_allocation)
@click.option("--task", metavar="NAME", help="Restart this task alone. Default: each that runs.")
@click.option("--all-tasks", is_flag=True, help="Run even the tasks that have ended again.")
@flags.namespace
def command(allocation: str, task: str | None, all_tasks: bool) -> None:
    """Restart ALLOCATION's tasks in place. It keeps its node, its ports and its files.

    It leaves traffic first, and runs on for its shutdown_delay.

    \b
    Examples:
      roost alloc restart 5f2c
      roost alloc restart --task proxy 5f2c
    """
    if all_tasks and task is not None:
        raise click.UsageError("give either --task or --all-tasks, not both")
    client = Client()
    found = find_allocation(client, allocation)
    name = "" if task is None else find_task(client, found, task)
    body = {"TaskName": name, "AllTasks": all_tasks}
    client.put(route("client", "allocation", found, "restart"), body)
    whom = f"the task {quoted(name)}" if name else "all tasks" if all_tasks else "the running tasks"
    say(f"Restarting {whom} of allocation {short(found)}.")
