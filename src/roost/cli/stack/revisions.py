"""`roost stack revisions`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.output import Json, ago, print_list
from roost.cli.stack.members import complete_stack, pick_stack


@click.command("revisions", cls=Command)
@click.argument("stack", required=False, shell_complete=complete_stack)
@flags.as_json
@flags.namespace
def command(stack: str | None, as_json: bool) -> None:
    """List the last revisions of STACK, newest first. A deploy that changes something makes one.

    STACK may be left out if there is only one.

    \b
    Example:
      roost stack revisions shop
    """
    client = Client()
    revisions = client.get(route("stack", pick_stack(client, stack)["Name"]))["Revisions"]
    print_list(revisions, as_json, _row, "The stack has no revisions, since it was removed.")


def _row(revision: Json) -> dict[str, object]:
    return {
        "Revision": revision["Revision"],
        "Deployed": ago(revision["CreateTime"]),
        "Services": len(revision["Services"]),
        "Changed": ", ".join(revision["Changed"]),
        "Rollback to": revision["Restores"] or "",
    }
