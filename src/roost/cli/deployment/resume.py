"""`roost deployment resume`."""

import click

from roost.cli import flags
from roost.cli.client import Client
from roost.cli.command import Command
from roost.cli.deployment.steering import steer, title
from roost.cli.lookup import complete_deployment, find_deployment
from roost.cli.output import say
from roost.cli.rollout.follow import follow


@click.command("resume", cls=Command)
@click.argument("deployment", shell_complete=complete_deployment)
@flags.detach
@flags.as_json
@flags.namespace
def command(deployment: str, detach: bool, as_json: bool) -> None:
    """Let a paused DEPLOYMENT go on, and follow it as `job run` does.

    \b
    Example:
      roost deployment resume web
    """
    client = Client()
    found = find_deployment(client, deployment)
    receipt = steer(client, found, "pause", Pause=False)
    say(f"{title(found)} goes on.", err=as_json)
    outcome = follow(client, found["JobID"], receipt, detach=detach, as_json=as_json)
    raise click.exceptions.Exit(outcome)
