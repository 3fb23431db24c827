"""`roost job periodic force`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.job.launches import follow_launch
from roost.cli.lookup import complete_job, find_job


@click.command("force", cls=Command)
@click.argument("job", shell_complete=complete_job)
@flags.detach
@flags.as_json
@flags.namespace
def command(job: str, detach: bool, as_json: bool) -> None:
    """Launch a run of the periodic JOB now, and follow it as `job run` does.

    It ignores prohibit_overlap, and does not move the next scheduled run.

    \b
    Example:
      roost job periodic force backup
    """
    client = Client()
    receipt = client.put(route("job", find_job(client, job), "periodic", "force"), {})
    child = client.get(route("evaluation", receipt["EvalID"]))["JobID"]
    raise click.exceptions.Exit(
        follow_launch(client, child, receipt, detach=detach, as_json=as_json)
    )
