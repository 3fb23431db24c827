"""`roost job revert`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command, Failure
from roost.cli.lookup import complete_job, find_job
from roost.cli.output import say
from roost.cli.rollout.follow import follow
from roost.model.problem import quoted


@click.command("revert", cls=Command)
@click.argument("job", shell_complete=complete_job)
@click.argument("version", type=flags.whole_number, required=False)
@flags.detach
@flags.as_json
@flags.namespace
def command(job: str, version: int | None, detach: bool, as_json: bool) -> None:
    """Submit VERSION of JOB again as a new version, and follow it as `job run` does.

    Without VERSION, take the newest stable one before the current. `job history` lists them.

    \b
    Examples:
      roost job revert web
      roost job revert web 3
    """
    client = Client()
    job_id = find_job(client, job)
    current, *earlier = client.get(route("job", job_id, "versions"))["Versions"]
    if version is None:
        version = next((each["Version"] for each in earlier if each["Stable"]), None)
    if version is None:
        raise Failure(f"job {quoted(job_id)} has no earlier stable version; name a version")
    request = {"JobID": job_id, "JobVersion": version, "EnforcePriorVersion": current["Version"]}
    receipt = client.put(route("job", job_id, "revert"), request)
    new = current["Version"] + 1
    say(f"Job {quoted(job_id)} is back at version {version}, as version {new}.", err=as_json)
    raise click.exceptions.Exit(follow(client, job_id, receipt, detach=detach, as_json=as_json))
