"""`roost deployment fail`."""

import click

from roost.cli import flags
from roost.cli.client import Client
from roost.cli.command import Command
from roost.cli.deployment.steering import steer, title
from roost.cli.explanation import why_command
from roost.cli.lookup import complete_deployment, find_deployment
from roost.cli.output import say


@click.command("fail", cls=Command)
@click.argument("deployment", shell_complete=complete_deployment)
@flags.namespace
def command(deployment: str) -> None:
    """Give DEPLOYMENT up. With auto_revert, its job goes back to the newest stable version.

    \b
    Example:
      roost deployment fail web
    """
    client = Client()
    found = find_deployment(client, deployment)
    version = steer(client, found, "fail")["RevertedJobVersion"]
    say(f"{title(found)} is marked as failed.")
    if version is None:
        say("The job stays as it is, until `roost job run` or `roost job revert` changes it.")
    else:
        why = why_command(found["JobID"], found["Namespace"])
        say(f"The job is going back to version {version}. `{why}` says how far it is.")
