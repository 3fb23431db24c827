"""`roost join-token create`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.lookup import complete_node, complete_pool, find_node
from roost.cli.output import clock_time, moment, print_json, say, short

_ID_LENGTH = 36


@click.command("create", cls=Command)
@click.option(
    "--ttl",
    "ttl_ns",
    type=flags.positive_duration,
    default="24h",
    show_default=True,
    metavar="DURATION",
    help="How long machines can join with it. Those that have joined stay.",
)
@click.option("--description", default="", help="What the token is for.")
@click.option(
    "--node",
    shell_complete=complete_node,
    help="Admit only this known node, once, even if it is revoked or has a credential.",
)
@click.option(
    "--node-pool",
    default="",
    shell_complete=complete_pool,
    help="The pool of the nodes that join with it. Default: default, or a known node's own.",
)
@flags.as_json
def command(ttl_ns: int, description: str, node: str | None, node_pool: str, as_json: bool) -> None:
    """Make a join token and print it. It cannot be shown again.

    \b
    Examples:
      roost join-token create --ttl 1h --description "rack 7"
      roost join-token create --node-pool gpu
      roost join-token create --node worker-3
    """
    client = Client()
    wish = {
        "TTL": ttl_ns,
        "Description": description,
        "NodeID": _node_id(client, node),
        "NodePool": node_pool,
    }
    made = client.put(route("join-token"), wish)
    if as_json:
        print_json(made)
        return
    say(made["Token"])
    until = clock_time(moment(made["ExpirationTime"]))
    say(f"Give it to `roost node --join` by {until}. Its id is {short(made['ID'])}.", err=True)


def _node_id(client: Client, typed: str | None) -> str:
    """A purged node is in no list, so a whole id is taken as it is."""
    if typed is None:
        return ""
    is_id = len(typed) == _ID_LENGTH and typed.count("-") == 4
    return typed if is_id else str(find_node(client, typed)["ID"])
