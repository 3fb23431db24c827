"""`roost var`."""

import contextlib
from collections.abc import Iterator

import click

from roost.cli import flags
from roost.cli.client import Client, Conflict, NotFound, route, variable_route
from roost.cli.command import Failure, Group
from roost.cli.describe import namespace_column
from roost.cli.job.source import STDIN, read_file
from roost.cli.lookup import completer
from roost.cli.output import (
    Json,
    ago,
    print_fields,
    print_heading,
    print_json,
    print_list,
    print_table,
    print_text,
    say,
)
from roost.model.problem import did_you_mean, quoted

_check_index = flags.number(
    "--check-index",
    metavar="INDEX",
    help="Only if the variable is still at this index. 0 means that it does not exist.",
)


@completer
def _complete_variable(client: Client, typed: str) -> list[str]:
    return [variable["Path"] for variable in client.get(route("vars"), prefix=typed)]


@click.group("var", cls=Group)
def var() -> None:
    """Keep variables, which jobs read in their templates.

    A variable is a path with named items. The server keeps the items encrypted.

    \b
    Examples:
      roost var put nomad/jobs/web password=@password.txt
      roost var get nomad/jobs/web
    """


@var.command("list", short_help="List the variables, without their items.")
@click.argument("prefix", default="", shell_complete=_complete_variable)
@flags.as_json
@flags.namespace
def list_variables(prefix: str, as_json: bool) -> None:
    """List the variables whose paths start with PREFIX, without their items.

    \b
    Example:
      roost var list nomad/jobs/
    """
    client = Client()

    def row(variable: Json) -> Json:
        return namespace_column(client.namespace, variable) | _fields(variable)

    empty = "No variable is there. Make one with `roost var put PATH NAME=VALUE`."
    print_list(client.get(route("vars"), prefix=prefix), as_json, row, empty)


@var.command("get", short_help="Print the items of a variable.")
@click.argument("path", shell_complete=_complete_variable)
@click.option("--item", metavar="NAME", help="Print only this item's value, as it is.")
@flags.as_json
@flags.namespace
def get(path: str, item: str | None, as_json: bool) -> None:
    """Print the items of the variable at PATH.

    \b
    Examples:
      roost var get nomad/jobs/web
      roost var get --item key nomad/jobs/web > key.pem
    """
    variable = _read(Client(), path)
    items = variable["Items"]
    if item is not None:
        if item not in items:
            raise Failure(f"the variable has no item {quoted(item)}{did_you_mean(item, items)}")
        (print_json if as_json else print_text)(items[item])
    elif as_json:
        print_json(variable)
    else:
        print_fields(_fields(variable))
        print_heading("Items")
        print_table([{"Name": name, "Value": value} for name, value in sorted(items.items())])


@var.command("put", short_help="Create a variable, or replace its items.")
@click.argument("path", shell_complete=_complete_variable)
@click.argument("items", type=flags.name_and_value, nargs=-1, required=True)
@_check_index
@flags.namespace
def put(path: str, items: tuple[tuple[str, str], ...], check_index: int | None) -> None:
    """Create the variable at PATH, or replace all of its items.

    \b
    Each of ITEMS is one of:
      NAME=VALUE  where a VALUE that starts with @ is written with @@
      NAME=@FILE  the file's text, as it is
      NAME=-      standard input, as it is

    \b
    Examples:
      roost var put nomad/jobs/web user=shop key=@key.pem
      printf %s "$PASSWORD" | roost var put --check-index 0 nomad/jobs/db password=-
    """
    if sum(value in (STDIN, f"@{STDIN}") for _, value in items) > 1:
        raise Failure("only one item can come from standard input")
    values: dict[str, str] = {}
    for name, value in items:
        if name in values:
            raise Failure(f"item {quoted(name)} is given twice")
        values[name] = _text(name, value)
    with _checking(path, check_index) as query:
        saved = Client().put(variable_route(path), {"Items": values}, **query)
    say(f"Variable {quoted(saved['Path'])} is saved, at index {saved['ModifyIndex']}.")


def _text(name: str, value: str) -> str:
    is_file = value == STDIN or (value.startswith("@") and not value.startswith("@@"))
    value = value.removeprefix("@")
    try:
        return (read_file(value) if is_file else value.encode()).decode()
    except UnicodeError:
        raise Failure(f"item {quoted(name)} is not UTF-8 text; store it as base64") from None


@var.command("purge", short_help="Delete a variable.")
@click.argument("path", shell_complete=_complete_variable)
@_check_index
@flags.namespace
def purge(path: str, check_index: int | None) -> None:
    """Delete the variable at PATH, which must be given whole. No copy is kept.

    \b
    Example:
      roost var purge nomad/jobs/web
    """
    client = Client()
    _read(client, path)  # The API would not tell of a misspelt path.
    with _checking(path, check_index) as query:
        client.delete(variable_route(path), **query)
    say(f"Variable {quoted(path)} is purged.")


def _fields(variable: Json) -> Json:
    changed = ago(variable["ModifyTime"])
    return {"Path": variable["Path"], "Index": variable["ModifyIndex"], "Changed": changed}


def _read(client: Client, path: str) -> Json:
    try:
        variable: Json = client.get(variable_route(path))
    except NotFound:
        raise Failure(
            f"namespace {quoted(client.namespace)} has no variable {quoted(path)}"
        ) from None
    return variable


@contextlib.contextmanager
def _checking(path: str, index: int | None) -> Iterator[Json]:
    """Gives the query of a write that must find the variable at `index`, if there is one."""
    try:
        yield {} if index is None else {"cas": index}
    except Conflict:
        state = f"is not at index {index}" if index else "exists already"
        raise Failure(f"variable {quoted(path)} {state}; nothing was changed") from None
