"""`roost namespace`."""

import click

from roost.cli.command import Group

COMMANDS = {
    "list": "List the namespaces.",
    "apply": "Create or change a namespace.",
    "delete": "Delete a namespace that is not in use.",
}


@click.group("namespace", cls=Group, package=__name__, summaries=COMMANDS)
def command() -> None:
    """List, create and delete namespaces.

    Each has its own jobs, variables, services and volumes. Other commands choose one with -n.

    \b
    Examples:
      roost namespace apply staging
      roost job run -n staging web.nomad.hcl
    """
