"""`roost node eligibility`, `revoke`, `purge` and `reset`: the steps by which a node leaves."""

from pathlib import Path

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command, Failure
from roost.cli.describe import holds_resources
from roost.cli.lookup import complete_node, confirm, confirm_guess, find_node
from roost.cli.output import printable, say, short, warn
from roost.host.errors import StartupError
from roost.model.problem import counted, quoted


@click.command("eligibility", cls=Command)
@click.argument("node", shell_complete=complete_node)
@click.option("--enable", is_flag=True, help="Let it take new work.")
@click.option("--disable", is_flag=True, help="Give it no new work.")
def eligibility(node: str, enable: bool, disable: bool) -> None:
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


@click.command("revoke", cls=Command)
@click.argument("node", shell_complete=complete_node)
@flags.yes
def revoke(node: str) -> None:
    """End NODE's link to the servers at once, and keep it out.

    Its tasks run on. Like any node that falls silent, it is soon down, and its work is placed
    elsewhere. `roost join-token create --node` lets it in again.

    \b
    Example:
      roost node revoke worker-3
    """
    client = Client()
    found = find_node(client, node)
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


@click.command("purge", cls=Command)
@click.argument("node", shell_complete=complete_node)
@click.option("--force", is_flag=True, help="Purge it even though it is ready.")
@flags.yes
def purge(node: str, force: bool) -> None:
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
    confirm_guess(node, "purge", found["Name"], found["ID"])
    lost = sum(map(holds_resources, client.get(route("node", found["ID"], "allocations")) or ()))
    client.put(route("node", found["ID"], "purge"), {})
    say(f"Node {name} is purged.")
    if lost:
        say(f"It had {counted(lost, 'allocation')}. `roost why` says if any work now waits.")


@click.command("reset", cls=Command)
@click.option(
    "--data-dir",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    required=True,
    help="The node's data folder.",
)
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def reset(data_dir: Path, yes: bool) -> None:
    """Kill a node's tasks, and remove the interfaces, namespaces and firewall rules that it made.

    Run it on the node's machine, once its agent is stopped. It needs no server.

    \b
    Example:
      roost node reset --data-dir /var/lib/roost/node
    """
    if not yes:
        confirm(
            f"Kill the tasks of the node in {printable(str(data_dir))}, and remove its networking?",
            "this kills the node's tasks and removes its networking; add --yes to do it",
        )

    from roost.node.network.reset import reset_node

    try:
        done = reset_node(data_dir.absolute())
    except StartupError as error:
        raise Failure(str(error)) from None
    for line in done or ["There was nothing to remove."]:
        say(line)
