"""`roost var put`."""

import click

from roost.cli import flags
from roost.cli.client import Client
from roost.cli.command import Command, Failure
from roost.cli.job.source import STDIN, read_file
from roost.cli.lookup import complete_variable
from roost.cli.output import say
from roost.cli.var.paths import check_index, checking, variable_route
from roost.model.problem import quoted


@click.command("put", cls=Command)
@click.argument("path", shell_complete=complete_variable)
@click.argument("items", type=flags.name_and_value, nargs=-1, required=True)
@check_index
@flags.namespace
def command(path: str, items: tuple[tuple[str, str], ...], check_index: int | None) -> None:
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
    with checking(path, check_index) as query:
        saved = Client().put(variable_route(path), {"Items": values}, **query)
    say(f"Variable {quoted(saved['Path'])} is saved, at index {saved['ModifyIndex']}.")


def _text(name: str, value: str) -> str:
    is_file = value == STDIN or (value.startswith("@") and not value.startswith("@@"))
    value = value.removeprefix("@")
    try:
        return (read_file(value) if is_file else value.encode()).decode()
    except UnicodeError:
        raise Failure(f"item {quoted(name)} is not UTF-8 text; store it as base64") from None
