"""`roost stack`."""

import click

from roost.cli.command import Group

COMMANDS = {
    "deploy": "Run what Compose files describe, or update it, and follow that.",
    "config": "Print Compose files as Roost reads them, without a server.",
    "list": "List the stacks.",
    "status": "Show a stack's services, allocations and volumes.",
    "logs": "Print or follow the output of all of a stack's replicas.",
    "exec": "Run a command inside a replica of a service.",
    "run": "Run a command in a new container with a service's image, networks and volumes.",
    "cp": "Copy files into or out of a replica of a service.",
    "forward": "Reach a service's port from this machine.",
    "top": "List the processes of a stack's replicas.",
    "restart": "Restart services, a replica at a time.",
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
    "logs": "daily",
    "top": "daily",
    "restart": "daily",
    "exec": "entering",
    "run": "entering",
    "forward": "entering",
    "cp": "copying",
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
