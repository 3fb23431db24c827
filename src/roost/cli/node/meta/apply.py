"""`roost node meta apply`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.lookup import complete_node, find_node
from roost.cli.output import say
from roost.model.problem import quoted


@click.command("apply", cls=Command)
@click.argument("node", shell_complete=complete_node)
@click.argument("values", metavar="[NAME=VALUE]...", type=flags.name_and_value, nargs=-1)
@click.option("--unset", multiple=True, metavar="NAME", help="Remove a value. May be repeated.")
def command(node: str, values: tuple[tuple[str, str], ...], unset: tuple[str, ...]) -> None:
    """Change NODE's meta. The node keeps the change across restarts, over its --meta flags.

    \b
    Examples:
      roost node meta apply worker-3 disk=ssd rack=r2
      roost node meta apply --unset disk worker-3
    """
    if not values and not unset:
        raise click.UsageError("give a NAME=VALUE, or --unset NAME")
    if both := [name for name, _ in values if name in unset]:
        raise click.UsageError(f"{quoted(both[0])} is both set and unset")
    client = Client()
    found = find_node(client, node)
    changes = {**dict.fromkeys(unset), **dict(values)}
    client.put(route("client", "metadata"), {"Meta": changes}, node_id=found["ID"])
    say(f"The meta of node {quoted(found['Name'])} is changed.")
