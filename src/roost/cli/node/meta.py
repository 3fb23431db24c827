"""`roost node meta`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Group
from roost.cli.lookup import complete_node, find_node
from roost.cli.output import print_json, print_table, say
from roost.model.problem import quoted


@click.group("meta", cls=Group)
def meta() -> None:
    """Read or change the values that jobs see as ${meta.NAME}, while the node runs.

    \b
    Examples:
      roost node meta read worker-3
      roost node meta apply worker-3 disk=ssd
    """


@meta.command("read", short_help="Show a node's meta, and where each value comes from.")
@click.argument("node", shell_complete=complete_node)
@flags.as_json
def read(node: str, as_json: bool) -> None:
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


@meta.command("apply", short_help="Set or unset values in a node's meta.")
@click.argument("node", shell_complete=complete_node)
@click.argument("values", metavar="[NAME=VALUE]...", type=flags.name_and_value, nargs=-1)
@flags.repeated("--unset", help="Remove a value. May be repeated.")
def apply(node: str, values: tuple[tuple[str, str], ...], unset: tuple[str, ...]) -> None:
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
