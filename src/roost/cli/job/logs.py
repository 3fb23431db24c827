"""`roost job logs`."""

from typing import Any

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.lookup import complete_job, find_job, pick
from roost.cli.merged_logs import Wanted, log_flags, print_logs


@click.command("logs", cls=Command)
@click.argument("job", shell_complete=complete_job)
@flags.repeated("--task", "tasks", help="Only this task. May be repeated.")
@log_flags
@flags.namespace
def command(job: str, tasks: tuple[str, ...], **wanted: Any) -> None:
    """Print what all of JOB's tasks have written, to either stream, in the order of time.

    \b
    Examples:
      roost job logs --since 10m --grep 'error|panic' web
      roost job logs --follow --tail 20 web
    """
    client = Client()
    job_id = find_job(client, job)
    groups = client.get(route("job", job_id))["TaskGroups"] if tasks else ()
    known = {task["Name"] for group in groups for task in group["Tasks"]}
    chosen = [pick("task", each, known) for each in tasks]
    path = route("job", job_id, "logs")
    print_logs(client, path, chosen, Wanted(**wanted), "{0[Task]}[{0[Slot]}]".format)
