"""`roost secret` and `roost config`, which differ in that one word.

Each secret or config is one variable, so it is written whole or not at all.
"""

import base64
import re
from typing import Literal

import click

from roost.cli import flags
from roost.cli.client import Client, Conflict, NotFound, route, variable_route
from roost.cli.command import Failure, Group
from roost.cli.describe import namespace_column
from roost.cli.job.source import FILE, read_file
from roost.cli.lookup import check_one_namespace, completer
from roost.cli.output import Json, ago, print_list, say
from roost.model.limits import over_limit
from roost.model.problem import did_you_mean, quoted
from roost.model.variable import EXTERNALS, MAX_EXTERNAL_BYTES, further_parts

Kind = Literal["config", "secret"]
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
_HELP = """Keep the {kind}s that Compose files mark as external.

\b
Examples:
  roost {kind} create site.pem site.pem
  roost {kind} list
"""
_CREATE_HELP = """Make the {kind} NAME from FILE ("-" for standard input), for stacks to use.

It is kept encrypted. A stack copies it at each deploy, so a new content reaches the services that
use it at the next one.

\b
Examples:
  roost {kind} create site.pem site.pem
  roost {kind} create --replace site.pem - < renewed.pem
"""
_LIST_HELP = """List the external {kind}s, without their contents.

\b
Example:
  roost {kind} list
"""
_REMOVE_HELP = """Remove the {kind} NAME, which must be given whole.

Services that use it keep their copy, but their stack cannot be deployed again without it.

\b
Example:
  roost {kind} remove site.pem
"""


def read_external(client: Client, kind: Kind, name: str) -> bytes | None:
    if not _NAME.fullmatch(name):
        return None
    try:
        first = client.get(_route(kind, name))
    except NotFound:
        return None
    try:
        rest = map(variable_route, further_parts(first["Path"], first["Items"]))
        parts = (first, *map(client.get, rest))
        return b"".join(base64.b64decode(part["Items"]["data"]) for part in parts)
    except (NotFound, KeyError, ValueError):
        raise Failure(f"{kind} {quoted(name)} is damaged, or was replaced just now") from None


def _write(client: Client, kind: Kind, name: str, content: bytes, replace: bool) -> None:
    if not _NAME.fullmatch(name):
        rule = "up to 64 letters, digits, _, . and -, and starts with a letter or a digit"
        raise Failure(f"a {kind}'s name is {rule}, unlike {quoted(name)}")
    if len(content) > MAX_EXTERNAL_BYTES:
        raise Failure(over_limit(f"the {kind}'s size in bytes", len(content), MAX_EXTERNAL_BYTES))
    variable = {"Items": {"data": base64.b64encode(content).decode()}}
    try:
        client.put(_route(kind, name), variable, **({} if replace else {"cas": 0}))
    except Conflict:
        raise Failure(f"{kind} {quoted(name)} exists already; add --replace to change it") from None


def _listed(client: Client, kind: Kind) -> list[Json]:
    found = []
    for variable in client.get(route("vars"), prefix=EXTERNALS[kind]):
        name = variable["Path"].removeprefix(EXTERNALS[kind]).replace("~", ".")
        if _NAME.fullmatch(name):
            kept = ("Namespace", "CreateTime", "ModifyTime")
            found.append({"Name": name} | {key: variable[key] for key in kept})
    return found


def _route(kind: Kind, name: str) -> str:
    return variable_route(EXTERNALS[kind] + name.replace(".", "~"))  # A path may hold no dot.


def _commands(kind: Kind) -> Group:
    group = Group(kind, help=_HELP.format(kind=kind))

    @group.command(
        "create",
        short_help=f"Make a {kind} from a file, or replace its content.",
        help=_CREATE_HELP.format(kind=kind),
    )
    @click.argument("name")
    @click.argument("file", type=FILE)
    @click.option("--replace", is_flag=True, help="If it exists, give it the new content.")
    @flags.namespace
    def create(name: str, file: str, replace: bool) -> None:
        _write(Client(), kind, name, read_file(file), replace)
        say(f"{kind.capitalize()} {quoted(name)} is saved.")

    @group.command(
        "list",
        short_help=f"List the {kind}s, without their contents.",
        help=_LIST_HELP.format(kind=kind),
    )
    @flags.as_json
    @flags.namespace
    def list_externals(as_json: bool) -> None:
        client = Client()

        def row(external: Json) -> Json:
            shown = {"Name": external["Name"], "Changed": ago(external["ModifyTime"])}
            return namespace_column(client.namespace, external) | shown

        empty = f"There are no {kind}s. Make one with `roost {kind} create NAME FILE`."
        print_list(_listed(client, kind), as_json, row, empty)

    @completer
    def complete(client: Client, typed: str) -> list[str]:
        return [each["Name"] for each in _listed(client, kind)]

    @group.command("remove", short_help=f"Remove a {kind}.", help=_REMOVE_HELP.format(kind=kind))
    @click.argument("name", shell_complete=complete)
    @flags.namespace
    def remove(name: str) -> None:
        client = Client()
        check_one_namespace(client, kind)
        names = [each["Name"] for each in _listed(client, kind)]
        if name not in names:
            raise Failure(f"there is no {kind} {quoted(name)}{did_you_mean(name, names)}")
        client.delete(_route(kind, name))
        say(f"{kind.capitalize()} {quoted(name)} is removed.")

    return group


secret, config = _commands("secret"), _commands("config")
