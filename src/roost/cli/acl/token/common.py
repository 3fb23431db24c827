"""The flags that describe a token, and how one is shown."""

import time

import click

from roost.cli.acl.lookup import complete_policy, complete_role
from roost.cli.client import Client, route
from roost.cli.output import Json, clock_time, moment, print_fields, print_json, say, warn
from roost.model.problem import quoted

name = click.option("--name", help="Who or what the token is for.")
kind = click.option(
    "--type",
    "kind",
    type=click.Choice(["client", "management"]),
    help="A client token may do what its policies allow, a management token everything.",
)
policies = click.option(
    "--policy",
    "policies",
    metavar="NAME",
    multiple=True,
    shell_complete=complete_policy,
    help="A policy of the token. May be repeated.",
)
roles = click.option(
    "--role",
    "roles",
    metavar="NAME",
    multiple=True,
    shell_complete=complete_role,
    help="A role of the token. May be repeated.",
)


def warn_of_missing(client: Client, names: tuple[str, ...]) -> None:
    known = {each["Name"] for each in client.get(route("acl", "policies"))} if names else set()
    for missing in sorted(set(names) - known):
        warn(f"there is no policy {quoted(missing)} yet, so it allows nothing")


def summary(token: Json) -> dict[str, object]:
    return {
        "Accessor": token["AccessorID"],
        "Name": token["Name"],
        "Type": token["Type"],
        "Policies": ", ".join(token["Policies"] or ()),
        "Roles": ", ".join(role["Name"] for role in token["Roles"] or ()),
        "Expires": _expiry(token["ExpirationTime"]),
    }


def print_token(token: Json, as_json: bool, is_new: bool = False) -> None:
    if as_json:
        print_json(token if is_new else token | {"SecretID": ""})
    elif is_new:
        print_fields(summary(token) | {"Secret": token["SecretID"]})
        say("Keep the secret: it cannot be shown again.", err=True)
    else:
        print_fields(summary(token))


def _expiry(timestamp: str | None) -> str:
    if timestamp is None:
        return "never"
    at_ns = moment(timestamp)
    return clock_time(at_ns) + (" (expired)" if at_ns <= time.time_ns() else "")
