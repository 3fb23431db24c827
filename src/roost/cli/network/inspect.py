"""`roost network inspect`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.describe import allocation_status
from roost.cli.lookup import complete_network, find_network
from roost.cli.network.fields import network_fields
from roost.cli.output import (
    Json,
    clock_time,
    moment,
    print_fields,
    print_heading,
    print_json,
    print_table,
    short,
)
from roost.model.ports import PortRange


@click.command("inspect", cls=Command)
@click.argument("network", shell_complete=complete_network)
@flags.as_json
def command(network: str, as_json: bool) -> None:
    """Show NETWORK with its services, and each address that is not free with its holder.

    An address is held until its tasks are seen to have ended. On a lost node it is quarantined,
    since they may still run.

    \b
    Examples:
      roost network inspect app
      roost network inspect ingress
    """
    client = Client()
    found = client.get(route("network", find_network(client, network)))
    if as_json:
        print_json(found)
        return
    print_fields(network_fields(found) | {"Size": found["Size"]})
    for title, rows in (
        ("Services", list(map(_service_row, found["Services"]))),
        ("Published ports", list(map(_port_row, found["Ports"]))),
        ("Addresses", list(map(_lease_row, found["Leases"]))),
    ):
        if rows:
            print_heading(title)
            print_table(rows)


def _service_row(service: Json) -> Json:
    return {
        "Name": service["Name"],
        "Address": service["Address"],
        "Serving": len(service["Replicas"]),
    }


def _port_row(port: Json) -> Json:
    return {
        "Port": PortRange(port["Port"], port["Port"] + port["Count"] - 1, port["Protocol"]),
        "Job": port["JobID"],
        "Group": port["TaskGroup"],
        "Label": port["Label"],
    }


def _lease_row(lease: Json) -> Json:
    until = lease["QuarantinedUntil"]
    return {
        "Address": lease["Address"],
        "State": lease["State"] + (f" until {clock_time(moment(until))}" if until else ""),
        "Holder": f"{lease['JobID']}.{lease['TaskGroup']}[{lease['Slot']}]",
        "Allocation": short(lease["AllocID"]),
        "Status": allocation_status(lease),
        "Node": lease["NodeName"],
    }
