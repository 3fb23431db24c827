"""`roost service list`."""

import click

from roost.cli import flags
from roost.cli.client import Client
from roost.cli.command import Command
from roost.cli.describe import namespace_column
from roost.cli.lookup import list_services
from roost.cli.output import print_json, print_table, say


@click.command("list", cls=Command)
@flags.as_json
@flags.namespace
def command(as_json: bool) -> None:
    """List the services in the catalogue, of either provider, with their tags.

    \b
    Example:
      roost service list
    """
    client = Client()
    services = list_services(client)
    if as_json:
        print_json(services)
        return
    if not services:
        say("There are no services. A running job's service blocks register them.")
    print_table(
        [
            namespace_column(client.namespace, each)
            | {"Name": each["ServiceName"], "Tags": ", ".join(each["Tags"] or ())}
            for each in services
        ]
    )
