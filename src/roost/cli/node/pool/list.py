"""`roost node pool list`."""

from collections import Counter

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.output import print_json, print_table


@click.command("list", cls=Command)
@flags.as_json
def command(as_json: bool) -> None:
    """List the node pools, with how many nodes each has.

    \b
    Example:
      roost node pool list
    """
    client = Client()
    pools = client.get(route("node", "pools"))
    if as_json:
        print_json(pools)
        return
    nodes = Counter(node["NodePool"] for node in client.get(route("nodes")))
    print_table(
        [
            {
                "Name": pool["Name"],
                "Nodes": nodes.total() if pool["Name"] == "all" else nodes[pool["Name"]],
                "Algorithm": (pool["SchedulerConfiguration"] or {}).get("SchedulerAlgorithm", ""),
                "Description": pool["Description"],
            }
            for pool in pools
        ]
    )
