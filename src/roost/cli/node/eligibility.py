"""`roost node eligibility`."""

import click

from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.lookup import complete_node, find_node
from roost.cli.output import say
from roost.model.problem import quoted


@click.command("eligibility", cls=Command)
@click.argument("node", shell_complete=complete_node)
@click.option("--enable", is_flag=True, help="Let it take new work.")
@click.option("--disable", is_flag=True, help="Give it no new work.")
def command(node: str, enable: bool, disable: bool) -> None:
    """Let NODE take new work, or keep it from that. What it runs already stays.

    \b
    Examples:
      roost node eligibility --disable worker-3
      roost node eligibility --enable worker-3
    """
    if enable == disable:
        raise click.UsageError("give one of --enable and --disable")
    client = Client()
    found = find_node(client, node)
    eligibility = "eligible" if enable else "ineligible"
    client.put(route("node", found["ID"], "eligibility"), {"Eligibility": eligibility})
    say(f"Node {quoted(found['Name'])} is {eligibility} for new work.")
