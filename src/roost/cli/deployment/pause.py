"""`roost deployment pause`."""

import click

from roost.cli import flags
from roost.cli.client import Client
from roost.cli.command import Command
from roost.cli.deployment.steering import steer, title
from roost.cli.describe import deployment_command
from roost.cli.lookup import complete_deployment, find_deployment
from roost.cli.output import say


@click.command("pause", cls=Command)
@click.argument("deployment", shell_complete=complete_deployment)
@flags.namespace
def command(deployment: str) -> None:
    """Hold DEPLOYMENT: it updates nothing more, and its progress deadline stands still.

    \b
    Example:
      roost deployment pause web
    """
    client = Client()
    found = find_deployment(client, deployment)
    steer(client, found, "pause", Pause=True)
    say(f"{title(found)} is paused, until `{deployment_command('resume', found)}`.")
