"""`roost alloc logs`. A task's bytes are passed on as they are."""

import click

from roost.cli import flags
from roost.cli.alloc.target import by_job, complete_target, find_target, find_task
from roost.cli.client import Client
from roost.cli.command import Command
from roost.cli.task_logs import TaskLog


@click.command("logs", cls=Command)
@click.argument("allocation", shell_complete=complete_target)
@click.argument("task", required=False)
@by_job
@click.option("--stderr/--stdout", help="Which stream to read. Default: stdout.")
@click.option("--follow", "-f", is_flag=True, help="Keep printing until the task ends.")
@click.option(
    "--tail", "-n", type=flags.whole_number, metavar="LINES", help="Start this far from the end."
)
@flags.namespace_without_n
def command(
    allocation: str, task: str | None, by_job: bool, stderr: bool, follow: bool, tail: int | None
) -> None:
    """Print the output of a task of ALLOCATION. TASK may be left out if there is only one.

    \b
    Examples:
      roost alloc logs 5f2c
      roost alloc logs --stderr --tail 20 5f2c proxy
      roost alloc logs --follow --job web
    """
    client = Client()
    allocation_id = find_target(client, allocation, by_job)
    name = find_task(client, allocation_id, task)
    log = TaskLog(client, allocation_id, name, "stderr" if stderr else "stdout")
    end = None if tail is None else log.tail(tail)
    if end is not None and not follow:
        click.echo(end, nl=False)
        return
    for chunk in log.follow(None if end is None else len(end)) if follow else log.read():
        click.echo(chunk, nl=False)
