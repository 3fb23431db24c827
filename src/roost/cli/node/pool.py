"""`roost node pool`."""

from collections import Counter

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Group
from roost.cli.lookup import POOLS, complete_node, confirm_guess, find_node
from roost.cli.output import print_json, print_table, say
from roost.model.problem import quoted


@click.group("pool", cls=Group)
def pool() -> None:
    """List, create, change and delete node pools.

    A job runs only on the nodes of its node_pool. A node's join token decides its pool.

    \b
    Examples:
      roost node pool list
      roost node pool apply gpu --algorithm spread
    """


@pool.command("list", short_help="List the pools.")
@flags.as_json
def list_pools(as_json: bool) -> None:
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


@pool.command("apply", short_help="Create or change a pool.")
@click.argument("name", shell_complete=POOLS.complete)
@click.option("--description", default="", help="What the pool is for.")
@flags.notes
@click.option(
    "--algorithm",
    type=click.Choice(["binpack", "spread"]),
    help="Whether to fill its nodes one by one, or evenly. Default: as the cluster does.",
)
def apply(
    name: str, description: str, meta: tuple[tuple[str, str], ...], algorithm: str | None
) -> None:
    """Create the pool NAME, or replace all of its settings with these.

    \b
    Example:
      roost node pool apply gpu --description "For training" --algorithm spread
    """
    pool = {
        "Name": name,
        "Description": description,
        "Meta": dict(meta),
        "SchedulerConfiguration": algorithm and {"SchedulerAlgorithm": algorithm},
    }
    Client().put(route("node", "pools"), pool)
    say(f"Node pool {quoted(name)} is saved.")


@pool.command("move", short_help="Move a node to a pool.")
@click.argument("node", shell_complete=complete_node)
@click.argument("pool", shell_complete=POOLS.complete)
@flags.yes
def move(node: str, pool: str) -> None:
    """Move NODE to POOL, whatever its --node-pool says. Drain it of its old pool's work first.

    \b
    Example:
      roost node pool move worker-3 gpu
    """
    client = Client()
    found = find_node(client, node)
    confirm_guess(node, "move", found["Name"], found["ID"])
    client.put(route("node", found["ID"], "pool"), {"NodePool": pool})
    say(f"Node {quoted(found['Name'])} is in the node pool {quoted(pool)}.")
    if found["SchedulingEligibility"] != "eligible":
        say("It takes no work until `roost node eligibility` lets it.")


@pool.command("delete", short_help="Delete a pool that is not in use.")
@click.argument("pool", shell_complete=POOLS.complete)
@flags.yes
def delete(pool: str) -> None:
    """Delete POOL, which must have no node, and no job that is not stopped.

    \b
    Example:
      roost node pool delete gpu
    """
    POOLS.delete(pool, "node", "pool")
