"""`roost job eval`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.lookup import complete_job, find_job
from roost.cli.output import say
from roost.cli.rollout.follow import follow
from roost.model.problem import quoted


@click.command("eval", cls=Command)
@click.argument("job", shell_complete=complete_job)
@click.option(
    "--force-reschedule",
    is_flag=True,
    help="Replace failed allocations now, even if they wait for a delay or have no attempt left.",
)
@flags.detach
@flags.as_json
@flags.namespace
def command(job: str, force_reschedule: bool, detach: bool, as_json: bool) -> None:
    """Have the scheduler look at JOB again, and follow it as `job run` does.

    Work that lacks a place needs none of this: it starts by itself as soon as it has one.

    \b
    Example:
      roost job eval --force-reschedule web
    """
    client = Client()
    job_id = find_job(client, job)
    request = {"JobID": job_id, "EvalOptions": {"ForceReschedule": force_reschedule}}
    receipt = client.put(route("job", job_id, "evaluate"), request)
    say(f"Job {quoted(job_id)} is scheduled again.", err=as_json)
    outcome = follow(
        client, job_id, receipt, detach=detach, as_json=as_json, past_failure=force_reschedule
    )
    raise click.exceptions.Exit(outcome)
