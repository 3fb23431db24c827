"""`roost namespace apply`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.lookup import complete_namespace
from roost.cli.output import say
from roost.model.problem import quoted


@click.command("apply", cls=Command)
@click.argument("name", shell_complete=complete_namespace)
@click.option("--description", default="", help="What the namespace is for.")
@flags.notes
def command(name: str, description: str, meta: tuple[tuple[str, str], ...]) -> None:
    """Create the namespace NAME, or replace all of its settings with these.

    \b
    Example:
      roost namespace apply staging --description "For rehearsals"
    """
    Client().put(route("namespace"), {"Name": name, "Description": description, "Meta": dict(meta)})
    say(f"Namespace {quoted(name)} is saved.")
