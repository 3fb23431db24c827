"""`roost deployment status`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.describe import allocation_rows, awaited_action, deployment_command, deployment_rows
from roost.cli.explanation import why_command
from roost.cli.lookup import complete_deployment, find_deployment
from roost.cli.output import ago, print_fields, print_heading, print_json, print_table, say


@click.command("status", cls=Command)
@click.argument("deployment", shell_complete=complete_deployment)
@flags.as_json
@flags.namespace
def command(deployment: str, as_json: bool) -> None:
    """Show DEPLOYMENT (an id, or a job for its latest) with its groups and allocations.

    \b
    Examples:
      roost deployment status web
      roost deployment status 5f2c
    """
    client = Client()
    found = find_deployment(client, deployment)
    allocations = client.get(route("deployment", "allocations", found["ID"])) or []
    if as_json:
        print_json({"Deployment": found, "Allocations": allocations})
        return
    print_fields(
        {
            "ID": found["ID"],
            "Job": f"{found['JobID']}, version {found['JobVersion']}",
            "Status": f"{found['Status']} ({found['StatusDescription']})",
            "Started": ago(found["CreateTime"]),
        }
    )
    print_heading("Groups")
    print_table(deployment_rows(found))
    if allocations:
        print_heading("Allocations")
        print_table(allocation_rows(allocations))
    if action := awaited_action(found):
        say()
        say(f"To go on: {deployment_command(action, found)}")
    elif found["Status"] == "running":
        say()
        say(f"`{why_command(found['JobID'], found['Namespace'])}` says what it waits for.")
