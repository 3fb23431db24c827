"""`roost deployment list`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.lookup import complete_job, find_job
from roost.cli.output import ago, print_json, print_table, say, short


@click.command("list", cls=Command)
@click.argument("job", required=False, shell_complete=complete_job)
@flags.as_json
@flags.namespace
def command(job: str | None, as_json: bool) -> None:
    """List the deployments of JOB, or of every job, newest first.

    \b
    Examples:
      roost deployment list
      roost deployment list web
    """
    client = Client()
    owner = () if job is None else ("job", find_job(client, job))
    found = sorted(client.get(route(*owner, "deployments")) or (), key=lambda d: -d["CreateIndex"])
    if as_json:
        print_json(found)
        return
    if not found:
        say("There are no deployments.")
    print_table(
        [
            {
                "ID": short(each["ID"]),
                "Job": each["JobID"],
                "Version": each["JobVersion"],
                "Status": each["Status"],
                "Started": ago(each["CreateTime"]),
                "Description": each["StatusDescription"],
            }
            for each in found
        ]
    )
