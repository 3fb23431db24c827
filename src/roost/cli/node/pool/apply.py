"""`roost node pool apply`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.lookup import complete_pool
from roost.cli.output import say
from roost.model.problem import quoted


@click.command("apply", cls=Command)
@click.argument("name", shell_complete=complete_pool)
@click.option("--description", default="", help="What the pool is for.")
@flags.notes
@click.option(
    "--algorithm",
    type=click.Choice(["binpack", "spread"]),
    help="Whether to fill its nodes one by one, or evenly. Default: as the cluster does.",
)
def command(
    name: str, description: str, meta: tuple[tuple[str, str], ...], algorithm: str | None
) -> None:
    """Create the pool NAME, or replace all of its settings with these.

    \b
    Example:
      roost node pool apply gpu --description "For training" --algorithm spread
    """
    pool = {
        "Name": name,
        "Description": description,
        "Meta": dict(meta),
        "SchedulerConfiguration": algorithm and {"SchedulerAlgorithm": algorithm},
    }
    Client().put(route("node", "pools"), pool)
    say(f"Node pool {quoted(name)} is saved.")
