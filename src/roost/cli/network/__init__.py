"""`roost network`."""

import click

from roost.cli.command import Group

COMMANDS = {
    "create": "Make an overlay network.",
    "list": "List the networks, and how full they are.",
    "inspect": "Show a network's services, and who holds each address.",
    "update": "Share a network with other namespaces, or make it internal.",
    "remove": "Remove a network that is not in use.",
}


@click.group("network", cls=Group, package=__name__, summaries=COMMANDS)
def command() -> None:
    """Create, inspect, share and remove overlay networks.

    A group joins one with `network { mode = "overlay/NAME" }`. Its tasks then reach the network's
    other tasks on every node, by address and by service name.

    \b
    Examples:
      roost network create app
      roost network inspect app
    """
