"""`roost node revoke`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.lookup import complete_node, confirm_guess, find_node
from roost.cli.output import say, short, warn
from roost.model.problem import quoted


@click.command("revoke", cls=Command)
@click.argument("node", shell_complete=complete_node)
@flags.yes
def command(node: str, yes: bool) -> None:
    """End NODE's link to the servers at once, and keep it out.

    Its tasks run on. Like any node that falls silent, it is soon down, and its work is placed
    elsewhere. `roost join-token create --node` lets it in again.

    \b
    Example:
      roost node revoke worker-3
    """
    client = Client()
    found = find_node(client, node)
    if not yes:
        confirm_guess(node, "revoke", found["Name"], found["ID"])
    answer = client.put(route("node", found["ID"], "revoke"), {})
    say(f"Node {quoted(found['Name'])} is revoked.")
    if token_id := short(answer["JoinTokenID"]):
        warn(
            "the machine can still join as a new node, with the token that it first used; "
            f"`roost join-token revoke {token_id}` prevents that"
        )
    if found["Admission"] == "management token":
        warn("the machine holds a management token; delete that too")
