"""`roost join-token`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Failure, Group
from roost.cli.lookup import POOLS, by_id, complete_node, find_node
from roost.cli.output import Json, clock_time, moment, print_json, print_list, say, short

_ID_LENGTH = 36


@click.group("join-token", cls=Group)
def join_token() -> None:
    """Create, list and revoke the tokens with which nodes and servers join.

    A join token tells a node which authority to trust, and gets it a credential of its own.

    \b
    Examples:
      roost join-token create --ttl 1h
      roost node --server https://10.0.0.5:4646 --join TOKEN --data-dir /var/lib/roost/node
    """


@join_token.command("create", short_help="Make a token with which machines can join.")
@flags.duration(
    "--ttl",
    "ttl_ns",
    default="24h",
    show_default=True,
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
    shell_complete=POOLS.complete,
    help="The pool of the nodes that join with it. Default: default, or a known node's own.",
)
@click.option(
    "--server", is_flag=True, help="Admit one more server, and one node for the same machine."
)
@flags.as_json
def create(
    ttl_ns: int, description: str, node: str | None, node_pool: str, server: bool, as_json: bool
) -> None:
    """Make a join token and print it. It cannot be shown again.

    \b
    Examples:
      roost join-token create --ttl 1h --description "rack 7"
      roost join-token create --node-pool gpu
      roost join-token create --node worker-3
      roost join-token create --server
    """
    client = Client()
    request = {
        "TTL": ttl_ns,
        "Description": description,
        "NodeID": _node_id(client, node),
        "NodePool": node_pool,
        "Server": server,
    }
    made = client.put(route("join-token"), request)
    if server and not made.get("Server"):  # An older release ignores the field.
        client.delete(route("join-token", made["ID"]))
        raise Failure("the cluster's leader is of a release that no server can join; upgrade it")
    if as_json:
        print_json(made)
        return
    say(made["Token"])
    until = clock_time(moment(made["ExpirationTime"]))
    taker = "server" if server else "node"
    say(f"Give it to `roost {taker} --join` by {until}. Its id is {short(made['ID'])}.", err=True)


def _node_id(client: Client, typed: str | None) -> str:
    """A purged node is in no list, so a whole id is taken as it is."""
    if typed is None:
        return ""
    is_id = len(typed) == _ID_LENGTH and typed.count("-") == 4
    return typed if is_id else str(find_node(client, typed)["ID"])


@join_token.command("list", short_help="List the join tokens that are still good.")
@flags.as_json
def list_tokens(as_json: bool) -> None:
    """List the join tokens that are still good, without their secrets.

    \b
    Example:
      roost join-token list
    """
    empty = "There are no join tokens. Make one with `roost join-token create`."
    print_list(Client().get(route("join-tokens")), as_json, _row, empty)


def _row(token: Json) -> Json:
    return {
        "ID": short(token["ID"]),
        "Expires": clock_time(moment(token["ExpirationTime"])),
        "Admits": _admits(token),
        "Pool": token["NodePool"] or ("its own" if token["NodeID"] else "default"),
        "Description": token["Description"],
    }


def _admits(token: Json) -> str:
    if token.get("Server"):
        return f"server {token['UsedBy']}" if token["UsedBy"] else "one server"
    return f"node {short(token['NodeID'])}" if token["NodeID"] else "new nodes"


@join_token.command("revoke", short_help="Let no more machines join with a token.")
@click.argument("token_id", metavar="ID")
def revoke(token_id: str) -> None:
    """Let no more machines join with the token ID. Those that have joined stay.

    \b
    Example:
      roost join-token revoke 5b0e71c2
    """
    client = Client()
    found = by_id("join token", token_id, client.get(route("join-tokens")))["ID"]
    client.delete(route("join-token", found))
    say(f"Join token {short(found)} is revoked.")
