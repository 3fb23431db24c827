"""`roost system`."""

import click

from roost.cli.client import Client, route
from roost.cli.command import Group
from roost.cli.output import say


@click.group("system", cls=Group)
def system() -> None:
    """Look after the cluster's own records.

    \b
    Example:
      roost system gc
    """


@system.command("gc", short_help="Forget what has ended, without waiting for it to age.")
def collect_garbage() -> None:
    """Forget dead jobs, down nodes, and ended allocations, deployments and evaluations.

    The server does this by itself as they age. It changes no placement and no claim.

    \b
    Example:
      roost system gc
    """
    Client().put(route("system", "gc"), {})
    say("The server is forgetting what has ended.")
