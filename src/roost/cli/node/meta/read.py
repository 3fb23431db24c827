"""`roost node meta read`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.lookup import complete_node, find_node
from roost.cli.output import print_json, print_table, say
from roost.model.problem import quoted


@click.command("read", cls=Command)
@click.argument("node", shell_complete=complete_node)
@flags.as_json
def command(node: str, as_json: bool) -> None:
    """Show NODE's meta. A value is from the node's --meta flag, or was applied since.

    \b
    Example:
      roost node meta read worker-3
    """
    client = Client()
    found = find_node(client, node)
    meta = client.get(route("client", "metadata"), node_id=found["ID"])
    rows = [
        {
            "Name": name,
            "Value": value or "",
            "From": "unset" if value is None else "applied" if name in meta["Dynamic"] else "flag",
        }
        for name, value in sorted((meta["Static"] | meta["Dynamic"]).items())
    ]
    if as_json:
        print_json(meta)
    elif rows:
        print_table(rows)
    else:
        say(f"Node {quoted(found['Name'])} has no meta.")
