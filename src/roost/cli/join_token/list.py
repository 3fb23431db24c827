"""`roost join-token list`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.output import clock_time, moment, print_json, print_table, say, short


@click.command("list", cls=Command)
@flags.as_json
def command(as_json: bool) -> None:
    """List the join tokens that are still good, without their secrets.

    \b
    Example:
      roost join-token list
    """
    tokens = Client().get(route("join-tokens"))
    if as_json:
        print_json(tokens)
        return
    if not tokens:
        say("There are no join tokens. Make one with `roost join-token create`.")
    print_table(
        [
            {
                "ID": short(each["ID"]),
                "Expires": clock_time(moment(each["ExpirationTime"])),
                "Admits": f"node {short(each['NodeID'])}" if each["NodeID"] else "new nodes",
                "Pool": each["NodePool"] or ("its own" if each["NodeID"] else "default"),
                "Description": each["Description"],
            }
            for each in tokens
        ]
    )
