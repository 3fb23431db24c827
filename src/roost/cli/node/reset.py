"""`roost node reset`."""

from pathlib import Path

import click

from roost.cli.command import Command, Failure
from roost.cli.lookup import confirm
from roost.cli.output import printable, say
from roost.host.errors import StartupError


@click.command("reset", cls=Command)
@click.option(
    "--data-dir",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    required=True,
    help="The node's data folder.",
)
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def command(data_dir: Path, yes: bool) -> None:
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

    from roost.node.overlay.reset import reset_node

    try:
        done = reset_node(data_dir.absolute())
    except StartupError as error:
        raise Failure(str(error)) from None
    for line in done or ["There was nothing to remove."]:
        say(line)
