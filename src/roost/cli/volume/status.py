"""`roost volume status`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.describe import allocation_rows, claimant
from roost.cli.lookup import complete_node, complete_volume, find_volume
from roost.cli.output import print_fields, print_heading, print_json, print_table, short


@click.command("status", cls=Command)
@click.argument("volume", shell_complete=complete_volume)
@click.option("--node", metavar="NODE", shell_complete=complete_node, help="The one on this node.")
@flags.as_json
@flags.namespace
def command(volume: str, node: str | None, as_json: bool) -> None:
    """Show VOLUME (a name or an id) with its path, its claims and the allocations that use it.

    \b
    Examples:
      roost volume status 5f2c
      roost volume status data --node worker-3
    """
    client = Client()
    listed = find_volume(client, volume, node)
    found = client.get(route("volume", "host", listed["ID"]))
    all_claims = client.get(route("volumes", "claims")) or ()
    claims = [claim for claim in all_claims if claim["VolumeID"] == found["ID"]]
    if as_json:
        print_json({"Volume": found, "Claims": claims})
        return
    modes = (each["AccessMode"] for each in found["RequestedCapabilities"] or ())
    print_fields(
        {
            "ID": found["ID"],
            "Name": found["Name"],
            "Node": f"{listed['NodeName']} ({short(found['NodeID'])})",
            "State": found["State"],
            "Problem": found["StateDescription"],
            "Path": found["HostPath"],
            "Access": ", ".join(modes),
        }
    )
    if claims:
        print_heading("Claims")
        print_table([{"ID": short(each["ID"]), "Replica": claimant(each)} for each in claims])
    if found["Allocations"]:
        print_heading("Allocations")
        print_table(allocation_rows(found["Allocations"]))
