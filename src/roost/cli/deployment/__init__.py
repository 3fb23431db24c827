"""`roost deployment`."""

import click

from roost.cli.command import Group

COMMANDS = {
    "list": "List the deployments, newest first.",
    "status": "Show a deployment with its allocations.",
    "promote": "Accept the canaries, and update the rest.",
    "pause": "Hold a deployment where it is.",
    "resume": "Let a paused deployment go on.",
    "fail": "Give a deployment up.",
}


@click.group("deployment", cls=Group, package=__name__, summaries=COMMANDS)
def command() -> None:
    """Inspect, promote, pause and fail the rollouts of new versions.

    Name a deployment by the start of its id, or by its job, which stands for the latest one.

    \b
    Examples:
      roost deployment status web
      roost deployment promote web
    """
