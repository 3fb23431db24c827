"""Finding a stack and its parts."""

from collections.abc import Callable

from roost.cli.client import Client, NotFound, route
from roost.cli.command import Failure
from roost.cli.lookup import check_one_namespace, completer, list_volumes, pick
from roost.cli.output import Json, warn
from roost.cli.rollout.watch import readings
from roost.model.problem import quoted


def pick_stack(client: Client, typed: str | None) -> Json:
    """Its entry in the list of stacks."""
    check_one_namespace(client, "stack")
    stacks = {each["Name"]: each for each in client.get(route("stacks"))}
    if not stacks:
        raise Failure("there are no stacks; deploy one with `roost stack deploy FILE`")
    stack: Json = stacks[pick("stack", typed, stacks)]
    return stack


def wait_for_stack(client: Client, name: str, is_so: Callable[[Json], bool]) -> Json | None:
    """The stack once `is_so` holds of it. None if it is gone."""

    def read() -> Json:
        stack: Json = client.get_when(route("stack", name), lambda s: s["Error"] or is_so(s))
        return stack

    try:
        stack = next(filter(None, readings(read)))
    except NotFound:
        return None
    if stack["Error"]:
        raise Failure(f"the server met a bug in stack {quoted(name)}: {stack['Error']}")
    return stack


def warn_of_kept(stack: Json | None) -> None:
    for reason in stack["Kept"] if stack else ():
        warn(f"{reason}; it is kept")


def volumes_of(client: Client, stack: Json) -> list[Json]:
    """One that is a slot's own has the slot's number after the name that the stack knows."""
    if not stack["Volumes"]:
        return []
    return [
        each for each in list_volumes(client) if each["Name"].partition("[")[0] in stack["Volumes"]
    ]


@completer
def complete_stack(client: Client, typed: str) -> list[str]:
    return [each["Name"] for each in client.get(route("stacks"))]
