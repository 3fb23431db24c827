"""`roost node purge`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command, Failure
from roost.cli.describe import holds_resources
from roost.cli.lookup import complete_node, confirm_guess, find_node
from roost.cli.output import counted, say
from roost.model.problem import quoted


@click.command("purge", cls=Command)
@click.argument("node", shell_complete=complete_node)
@click.option("--force", is_flag=True, help="Purge it even though it is ready.")
@flags.yes
def command(node: str, force: bool, yes: bool) -> None:
    """Forget NODE. Its allocations count as lost, and are replaced.

    Its credential is revoked. A node that uses a management token joins again, if it still runs.

    \b
    Example:
      roost node purge worker-3
    """
    client = Client()
    found = find_node(client, node)
    name = quoted(found["Name"])
    if found["Status"] == "ready" and not force:
        raise Failure(f"node {name} is ready; drain it and stop its agent first, or add --force")
    if not yes:
        confirm_guess(node, "purge", found["Name"], found["ID"])
    lost = sum(map(holds_resources, client.get(route("node", found["ID"], "allocations")) or ()))
    client.put(route("node", found["ID"], "purge"), {})
    say(f"Node {name} is purged.")
    if lost:
        say(f"It had {counted(lost, 'allocation')}. `roost why` says if any work now waits.")
