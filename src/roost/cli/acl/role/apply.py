"""`roost acl role apply`."""

import click

from roost.cli.acl.lookup import complete_policy, complete_role
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.output import say
from roost.model.problem import quoted


@click.command("apply", cls=Command)
@click.argument("name", shell_complete=complete_role)
@click.option(
    "--policy",
    "policies",
    metavar="NAME",
    multiple=True,
    required=True,
    shell_complete=complete_policy,
    help="A policy of the role. May be repeated.",
)
@click.option("--description", default="", help="What the role is for.")
def command(name: str, policies: tuple[str, ...], description: str) -> None:
    """Create the role NAME, or replace all of its settings with these.

    \b
    Example:
      roost acl role apply developer --policy deploy --policy logs
    """
    client = Client()
    ids = {role["Name"]: role["ID"] for role in client.get(route("acl", "roles"))}
    links = [{"Name": each} for each in policies]
    body = {"ID": ids.get(name), "Name": name, "Description": description, "Policies": links}
    client.put(route("acl", "role"), body)
    say(f"Role {quoted(name)} is saved.")
