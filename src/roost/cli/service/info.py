"""`roost service info`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.describe import endpoint
from roost.cli.lookup import complete_service, list_services, pick
from roost.cli.output import print_json, print_table, short


@click.command("info", cls=Command)
@click.argument("service", shell_complete=complete_service)
@flags.as_json
@flags.namespace
def command(service: str, as_json: bool) -> None:
    """Show each address of SERVICE, with the allocation that answers there.

    \b
    Example:
      roost service info web
    """
    client = Client()
    name = pick("service", service, {each["ServiceName"] for each in list_services(client)})
    instances = client.get(route("service", name)) or []
    if as_json:
        print_json(instances)
        return
    print_table(
        [
            {
                "Address": endpoint(each["Address"], each["Port"]),
                "Job": each["JobID"],
                "Allocation": short(each["AllocID"]),
                "Node": short(each["NodeID"]),
                "Tags": ", ".join(each["Tags"] or ()),
            }
            for each in instances
        ]
    )
