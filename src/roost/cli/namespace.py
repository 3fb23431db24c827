"""`roost namespace`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Group
from roost.cli.lookup import NAMESPACES
from roost.cli.output import Json, print_list, say
from roost.model.problem import quoted


@click.group("namespace", cls=Group)
def namespace() -> None:
    """List, create and delete namespaces.

    Each has its own jobs, variables, services and volumes. Other commands choose one with -n.

    \b
    Examples:
      roost namespace apply staging
      roost job run -n staging web.nomad.hcl
    """


@namespace.command("list", short_help="List the namespaces.")
@flags.as_json
def list_namespaces(as_json: bool) -> None:
    """List the namespaces.

    \b
    Example:
      roost namespace list
    """
    print_list(Client().get(route("namespaces")), as_json, _row)


def _row(namespace: Json) -> Json:
    return {"Name": namespace["Name"], "Description": namespace["Description"]}


@namespace.command("apply", short_help="Create or change a namespace.")
@click.argument("name", shell_complete=NAMESPACES.complete)
@click.option("--description", default="", help="What the namespace is for.")
@flags.notes
def apply(name: str, description: str, meta: tuple[tuple[str, str], ...]) -> None:
    """Create the namespace NAME, or replace all of its settings with these.

    \b
    Example:
      roost namespace apply staging --description "For rehearsals"
    """
    Client().put(route("namespace"), {"Name": name, "Description": description, "Meta": dict(meta)})
    say(f"Namespace {quoted(name)} is saved.")


@namespace.command("delete", short_help="Delete a namespace that is not in use.")
@click.argument("namespace", shell_complete=NAMESPACES.complete)
@flags.yes
def delete(namespace: str) -> None:
    """Delete NAMESPACE. One that is in use is refused, naming what is in it.

    \b
    Example:
      roost namespace delete staging
    """
    NAMESPACES.delete(namespace, "namespace")
