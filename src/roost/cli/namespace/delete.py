"""`roost namespace delete`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.lookup import complete_namespace, confirm_guess, pick
from roost.cli.output import say
from roost.model.problem import quoted


@click.command("delete", cls=Command)
@click.argument("namespace", shell_complete=complete_namespace)
@flags.yes
def command(namespace: str, yes: bool) -> None:
    """Delete NAMESPACE. One that is in use is refused, naming what is in it.

    \b
    Example:
      roost namespace delete staging
    """
    client = Client()
    name = pick("namespace", namespace, [each["Name"] for each in client.get(route("namespaces"))])
    if not yes:
        confirm_guess(namespace, "delete", name)
    client.delete(route("namespace", name))
    say(f"Namespace {quoted(name)} is deleted.")
