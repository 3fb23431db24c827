"""`roost stack`."""

import click

from roost.cli.command import Group

COMMANDS = {
    "deploy": "Run what Compose files describe, or update it, and follow that.",
    "config": "Print Compose files as Roost reads them, without a server.",
    "list": "List the stacks.",
    "status": "Show a stack's services, allocations and volumes.",
    "revisions": "List the revisions that a stack can be rolled back to.",
    "rollback": "Return all of a stack to an earlier revision, and follow that.",
    "remove": "Remove a stack, and keep its volumes unless told otherwise.",
}
_MODULES = {
    "deploy": "change",
    "rollback": "change",
    "remove": "change",
    "config": "project",
    "list": "status",
    "revisions": "status",
}


@click.group("stack", cls=Group, package=__name__, summaries=COMMANDS, modules=_MODULES)
def command() -> None:
    """Deploy, inspect and remove stacks, which Compose files describe.

    \b
    Examples:
      roost stack deploy --name shop compose.yaml
      roost stack status shop
    """
