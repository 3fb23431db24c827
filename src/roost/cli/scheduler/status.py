"""`roost scheduler status`."""

import click

from roost.cli import flags
from roost.cli.client import Client
from roost.cli.command import Command
from roost.cli.output import print_json
from roost.cli.scheduler.settings import PATH, print_settings


@click.command("status", cls=Command)
@flags.as_json
def command(as_json: bool) -> None:
    """Show how nodes are filled, and which types of job may evict work of a lower priority.

    \b
    Example:
      roost scheduler status
    """
    (print_json if as_json else print_settings)(Client().get(PATH)["SchedulerConfig"])
