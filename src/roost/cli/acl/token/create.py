"""`roost acl token create`."""

import click

from roost.cli import flags
from roost.cli.acl.token import common
from roost.cli.client import Client, route
from roost.cli.command import Command


@click.command("create", cls=Command)
@common.name
@common.kind
@common.policies
@common.roles
@click.option(
    "--ttl",
    type=flags.positive_duration,
    metavar="DURATION",
    help="How long it is good for, such as 8h. Default: for ever.",
)
@flags.as_json
def command(
    name: str | None,
    kind: str | None,
    policies: tuple[str, ...],
    roles: tuple[str, ...],
    ttl: int | None,
    as_json: bool,
) -> None:
    """Make a token, by default a client token. Its secret is shown only this once.

    \b
    Examples:
      roost acl token create --name ci --policy deploy --ttl 720h
      roost acl token create --name admin --type management
    """
    client = Client()
    body = {
        "Name": name,
        "Type": kind or "client",
        "Policies": policies,
        "Roles": [{"Name": role} for role in roles],
        "ExpirationTTL": ttl,
    }
    common.print_token(client.put(route("acl", "token"), body), as_json, is_new=True)
    common.warn_of_missing(client, policies)
