"""`roost job scale`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command, Failure
from roost.cli.describe import runs_per_node
from roost.cli.lookup import complete_job, find_job, pick
from roost.cli.output import say
from roost.cli.rollout.follow import follow
from roost.model.problem import quoted


@click.command("scale", cls=Command)
@click.argument("job", shell_complete=complete_job)
@click.argument("group", nargs=-1, metavar="[GROUP]")
@click.argument("count", type=flags.whole_number)
@flags.detach
@flags.as_json
@flags.namespace
def command(job: str, group: tuple[str, ...], count: int, detach: bool, as_json: bool) -> None:
    """Set how many allocations a group of JOB has, and follow the change as `job run` does.

    GROUP may be left out if the job has only one. The next `job run` sets the file's count again.
    A system or sysbatch group has 1 allocation on each node, or 0.

    \b
    Examples:
      roost job scale web 5
      roost job scale shop frontend 5
    """
    if len(group) > 1:
        raise click.UsageError("give one group at a time")
    client = Client()
    job_id = find_job(client, job)
    current = client.get(route("job", job_id))
    if current["Stop"]:
        raise Failure(f"job {quoted(job_id)} is stopped; start it with `roost job run`")
    name = pick("group", next(iter(group), None), [each["Name"] for each in current["TaskGroups"]])
    request = {"Count": count, "Target": {"Group": name}, "Message": "set by roost job scale"}
    receipt = client.put(route("job", job_id, "scale"), request)
    each = " on each node" if runs_per_node(current) else ""
    say(f"Group {quoted(name)} of job {quoted(job_id)} is scaled to {count}{each}.", err=as_json)
    raise click.exceptions.Exit(follow(client, job_id, receipt, detach=detach, as_json=as_json))
