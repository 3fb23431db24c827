"""`roost secret` and `roost config`, which differ in that one word."""

import click

from roost.cli import flags
from roost.cli.client import Client
from roost.cli.command import Failure, Group
from roost.cli.describe import namespace_column
from roost.cli.job.source import FILE, read_file
from roost.cli.lookup import check_one_namespace, completer
from roost.cli.output import Json, ago, print_list, say
from roost.cli.stack.externals import Externals, Kind
from roost.model.problem import did_you_mean, quoted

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
        Externals(Client(), kind).write(name, read_file(file), replace=replace)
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
        print_list(Externals(client, kind).listed(), as_json, row, empty)

    @completer
    def complete(client: Client, typed: str) -> list[str]:
        return [each["Name"] for each in Externals(client, kind).listed()]

    @group.command("remove", short_help=f"Remove a {kind}.", help=_REMOVE_HELP.format(kind=kind))
    @click.argument("name", shell_complete=complete)
    @flags.namespace
    def remove(name: str) -> None:
        client = Client()
        check_one_namespace(client, kind)
        externals = Externals(client, kind)
        names = [each["Name"] for each in externals.listed()]
        if name not in names:
            raise Failure(f"there is no {kind} {quoted(name)}{did_you_mean(name, names)}")
        externals.remove(name)
        say(f"{kind.capitalize()} {quoted(name)} is removed.")

    return group


secret, config = _commands("secret"), _commands("config")
