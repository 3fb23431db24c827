"""`roost snapshot`."""

import click

from roost.cli.command import Group

COMMANDS = {
    "save": "Write the cluster's whole state to a file.",
    "restore": "Replace the cluster's whole state with a file's.",
    "inspect": "Check a file, and say what it holds.",
}


@click.group("snapshot", cls=Group, package=__name__, summaries=COMMANDS)
def command() -> None:
    """Back the cluster up, restore it, or move it between SQLite and etcd.

    \b
    Example:
      roost snapshot save backup.snap
    """
