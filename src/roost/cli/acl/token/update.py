"""`roost acl token update`."""

import click

from roost.cli import flags
from roost.cli.acl.lookup import complete_token, find_token
from roost.cli.acl.token import common
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.lookup import confirm_guess
from roost.cli.output import short


@click.command("update", cls=Command)
@click.argument("token", shell_complete=complete_token)
@common.name
@common.kind
@common.policies
@common.roles
@flags.yes
@flags.as_json
def command(
    token: str,
    name: str | None,
    kind: str | None,
    policies: tuple[str, ...],
    roles: tuple[str, ...],
    yes: bool,
    as_json: bool,
) -> None:
    """Change TOKEN. Any --policy or --role replaces all of its policies and roles.

    \b
    Example:
      roost acl token update ci --policy deploy --policy logs
    """
    client = Client()
    body = find_token(client, token)
    if not yes:
        confirm_guess(token, "change", body["Name"] or short(body["ID"]), body["ID"])
    body |= {"Name": body["Name"] if name is None else name, "Type": kind or body["Type"]}
    if policies or roles or kind == "management":
        body |= {"Policies": policies, "Roles": [{"Name": role} for role in roles]}
    common.warn_of_missing(client, policies)
    common.print_token(client.put(route("acl", "token", body.pop("ID")), body), as_json)
