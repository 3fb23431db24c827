"""A variable's route, and what the server's refusals of it mean."""

import contextlib
from collections.abc import Iterator

import click

from roost.cli import flags
from roost.cli.client import Client, Conflict, NotFound
from roost.cli.client import variable_route as variable_route
from roost.cli.command import Failure
from roost.cli.output import Json
from roost.model.problem import quoted

check_index = click.option(
    "--check-index",
    type=flags.whole_number,
    metavar="INDEX",
    help="Only if the variable is still at this index. 0 means that it does not exist.",
)


def read_variable(client: Client, path: str) -> Json:
    try:
        variable: Json = client.get(variable_route(path))
    except NotFound:
        raise Failure(
            f"namespace {quoted(client.namespace)} has no variable {quoted(path)}"
        ) from None
    return variable


@contextlib.contextmanager
def checking(path: str, index: int | None) -> Iterator[Json]:
    """Gives the query of a write that must find the variable at `index`, if there is one."""
    try:
        yield {} if index is None else {"cas": index}
    except Conflict:
        state = f"is not at index {index}" if index else "exists already"
        raise Failure(f"variable {quoted(path)} {state}; nothing was changed") from None
