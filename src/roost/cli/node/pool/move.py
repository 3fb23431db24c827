"""`roost node pool move`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.lookup import complete_node, complete_pool, confirm_guess, find_node
from roost.cli.output import say
from roost.model.problem import quoted


@click.command("move", cls=Command)
@click.argument("node", shell_complete=complete_node)
@click.argument("pool", shell_complete=complete_pool)
@flags.yes
def command(node: str, pool: str, yes: bool) -> None:
    """Move NODE to POOL, whatever its --node-pool says. Drain it of its old pool's work first.

    \b
    Example:
      roost node pool move worker-3 gpu
    """
    client = Client()
    found = find_node(client, node)
    if not yes:
        confirm_guess(node, "move", found["Name"], found["ID"])
    client.put(route("node", found["ID"], "pool"), {"NodePool": pool})
    say(f"Node {quoted(found['Name'])} is in the node pool {quoted(pool)}.")
    if found["SchedulingEligibility"] != "eligible":
        say("It takes no work until `roost node eligibility` lets it.")
