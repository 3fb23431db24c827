"""`roost system gc`."""

import click

from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.output import say


@click.command("gc", cls=Command)
def command() -> None:
    """Forget dead jobs, down nodes, and ended allocations, deployments and evaluations.

    The server does this by itself as they age. It changes no placement and no claim.

    \b
    Example:
      roost system gc
    """
    Client().put(route("system", "gc"), {})
    say("The server is forgetting what has ended.")
