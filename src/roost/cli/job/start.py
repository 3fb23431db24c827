"""`roost job start`."""

import contextlib

import click

from roost.cli import flags
from roost.cli.client import Client, NotFound, route
from roost.cli.command import Command, Failure
from roost.cli.lookup import complete_job, find_job
from roost.cli.output import say
from roost.cli.rollout.follow import follow
from roost.model.problem import quoted


@click.command("start", cls=Command)
@click.argument("job", shell_complete=complete_job)
@flags.detach
@flags.as_json
@flags.namespace
def command(job: str, detach: bool, as_json: bool) -> None:
    """Start the stopped JOB as it last was, and follow it as `job run` does.

    \b
    Example:
      roost job start web
    """
    client = Client()
    job_id = find_job(client, job)
    stopped = client.get(route("job", job_id))
    if not stopped["Stop"]:
        raise Failure(f"job {quoted(job_id)} is not stopped")
    request = {
        "Job": stopped | {"Stop": False},
        "EnforceIndex": True,
        "JobModifyIndex": stopped["JobModifyIndex"],
    }
    with contextlib.suppress(NotFound):  # It came without a file.
        path = route("job", job_id, "submission")
        request["Submission"] = client.get(path, version=stopped["Version"])
    receipt = client.put(route("jobs"), request)
    say(f"Job {quoted(job_id)} is started, as version {stopped['Version'] + 1}.", err=as_json)
    raise click.exceptions.Exit(follow(client, job_id, receipt, detach=detach, as_json=as_json))
