"""Finding and completing policies, roles and tokens."""

from roost.cli.client import Client, route
from roost.cli.lookup import by_id_or_name, completer, pick
from roost.cli.output import Json, short


def find_policy(client: Client, typed: str) -> str:
    return pick("policy", typed, _names(client, "policies"))


def find_role(client: Client, typed: str) -> Json:
    return by_id_or_name("role", typed, client.get(route("acl", "roles")), _label)


def find_token(client: Client, typed: str) -> Json:
    tokens = [each | {"ID": each["AccessorID"]} for each in client.get(route("acl", "tokens"))]
    return by_id_or_name("token", typed, tokens, _label)


@completer
def complete_policy(client: Client, typed: str) -> list[str]:
    return _names(client, "policies")


@completer
def complete_role(client: Client, typed: str) -> list[str]:
    return _names(client, "roles")


@completer
def complete_token(client: Client, typed: str) -> list[str]:
    tokens = client.get(route("acl", "tokens"))
    return [each["Name"] or short(each["AccessorID"]) for each in tokens]


def _names(client: Client, kind: str) -> list[str]:
    return [each["Name"] for each in client.get(route("acl", kind))]


def _label(row: Json) -> str:
    return str(row["Name"])
