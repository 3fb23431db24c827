"""`roost volume claim list`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.describe import claimant
from roost.cli.lookup import complete_job, node_names, pick
from roost.cli.output import print_json, print_table, say, short


@click.command("list", cls=Command)
@click.option("--job", metavar="JOB", shell_complete=complete_job, help="Only this job's.")
@flags.as_json
@flags.namespace
def command(job: str | None, as_json: bool) -> None:
    """List which replica is bound to which volume, or to which node's path.

    \b
    Examples:
      roost volume claim list
      roost volume claim list --job db
    """
    client = Client()
    claims = sorted(client.get(route("volumes", "claims")) or (), key=claimant)
    if job is not None:  # Claims outlive a job that was only collected.
        jobs = {each["ID"] for each in client.get(route("jobs"))} | {c["JobID"] for c in claims}
        job_id = pick("job", job, sorted(jobs))
        claims = [claim for claim in claims if claim["JobID"] == job_id]
    if as_json:
        print_json(claims)
        return
    if not claims:
        say("There are no claims.")
    nodes = node_names(client)
    print_table(
        [
            {
                "ID": short(claim["ID"]),
                "Replica": claimant(claim),
                "Volume": f"{claim['VolumeName']} ({short(claim['VolumeID']) or 'bind'})",
                "Node": nodes.get(claim["NodeID"], short(claim["NodeID"])),
            }
            for claim in claims
        ]
    )
