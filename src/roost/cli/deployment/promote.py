"""`roost deployment promote`."""

import click

from roost.cli import flags
from roost.cli.client import Client
from roost.cli.command import Command
from roost.cli.deployment.steering import steer, title
from roost.cli.lookup import complete_deployment, find_deployment, pick
from roost.cli.output import say
from roost.cli.rollout.follow import follow


@click.command("promote", cls=Command)
@click.argument("deployment", shell_complete=complete_deployment)
@click.option(
    "--group", "groups", multiple=True, metavar="GROUP", help="Only this group. May be repeated."
)
@flags.detach
@flags.as_json
@flags.namespace
def command(deployment: str, groups: tuple[str, ...], detach: bool, as_json: bool) -> None:
    """Accept the healthy canaries of DEPLOYMENT, and follow the rest as `job run` does.

    \b
    Examples:
      roost deployment promote web
      roost deployment promote --group frontend shop
    """
    client = Client()
    found = find_deployment(client, deployment)
    names = [pick("group", typed, found["TaskGroups"]) for typed in groups]
    receipt = steer(client, found, "promote", All=not names, Groups=names)
    part = f", for {', '.join(names)}" if names else ""
    say(f"{title(found)} is promoted{part}.", err=as_json)
    outcome = follow(client, found["JobID"], receipt, detach=detach, as_json=as_json)
    raise click.exceptions.Exit(outcome)
