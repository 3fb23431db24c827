"""`roost stack list`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.describe import namespace_column
from roost.cli.output import Json, print_json, print_table, say
from roost.cli.stack.members import list_stacks, read_snapshot, service_of


@click.command("list", cls=Command)
@flags.as_json
@flags.namespace
def command(as_json: bool) -> None:
    """List the stacks, each with the services that are not as they should be.

    One that was removed is listed for as long as it leaves a volume or a network.

    \b
    Example:
      roost stack list
    """
    client = Client()
    stacks = [_view(client, *key, jobs) for key, jobs in list_stacks(client).items()]
    if as_json:
        print_json(stacks)
        return
    if not stacks:
        say("There are no stacks. Deploy one with `roost stack deploy FILE`.")
    print_table(
        [
            namespace_column(client.namespace, each)
            | {"Name": each["Name"], "Services": len(each["Services"]), "Status": each["Status"]}
            | {"Unsettled": ", ".join(each["Unsettled"])}
            for each in stacks
        ]
    )


def _view(client: Client, namespace: str, name: str, jobs: list[Json]) -> Json:
    unsettled = [
        job
        for job in jobs
        if not client.get(route("job", job["ID"], "why"), namespace=namespace)["Settled"]
    ]
    status = "pending" if unsettled else "running"
    if any(read_snapshot(Client(namespace=namespace), job["ID"]).has_failed for job in unsettled):
        status = "failed"
    if not unsettled and all(job["Status"] == "dead" for job in jobs):
        status = "stopped" if any(job["Stop"] for job in jobs) else "complete"
    return {
        "Namespace": namespace,
        "Name": name,
        "Status": status if jobs else "removed",
        "Services": sorted(map(service_of, jobs)),
        "Unsettled": sorted(map(service_of, unsettled)),
    }
