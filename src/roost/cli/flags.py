"""Flags that several commands take, and the readers of their values.

A reader raises ValueError with a sentence, which click shows beside the flag's name.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import click

from roost.model.duration import parse_duration
from roost.model.problem import quoted

_LARGEST_NUMBER = 2**53

_Function = TypeVar("_Function", bound=Callable[..., Any])


def together(*options: Callable[[Any], Any]) -> Callable[[_Function], _Function]:
    """One decorator that gives a command all of these, in this order."""

    def decorate(command: _Function) -> _Function:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def whole_number(text: str | int) -> int:
    digits = str(text)
    if not (digits.isascii() and digits.isdigit()):
        raise ValueError(f"{quoted(digits)} is not a whole number of 0 or more")
    if len(digits) > len(str(_LARGEST_NUMBER)) or int(digits) > _LARGEST_NUMBER:
        raise ValueError(f"{quoted(digits)} is too large")
    return int(digits)


def positive_number(text: str | int) -> int:
    if (value := whole_number(text)) == 0:
        raise ValueError("it must be at least 1")
    return value


def positive_duration(text: str) -> int:
    duration_ns = parse_duration(text)
    if duration_ns <= 0:
        raise ValueError(f"{quoted(text)} is not longer than zero")
    return duration_ns


def name_and_value(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise ValueError(f"{quoted(text)} is not of the form NAME=VALUE")
    return name, value


# Each takes the rest of `click.option`'s arguments.
pairs = partial(click.option, type=name_and_value, multiple=True, metavar="NAME=VALUE")
duration = partial(click.option, type=positive_duration, metavar="DURATION")
count = partial(click.option, type=positive_number, metavar="N")
number = partial(click.option, type=whole_number, metavar="N")
repeated = partial(click.option, multiple=True, metavar="NAME")


def _keep_namespace(context: click.Context, param: click.Parameter, name: str | None) -> None:
    if name == "":
        raise click.BadParameter("it is empty")
    context.meta["namespace"] = name


_namespace = partial(
    click.option,
    metavar="NAME",
    expose_value=False,  # Every `Client` of the command finds it in the context.
    callback=_keep_namespace,
    help="The namespace. Default: ROOST_NAMESPACE, else NOMAD_NAMESPACE, else default.",
)
namespace = _namespace("--namespace", "-n")
namespace_without_n = _namespace("--namespace")
notes = pairs("--meta", help="A note of your own. May be repeated.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
detach = click.option(
    "--detach", is_flag=True, help="Return as soon as the server has accepted the change."
)
yes = click.option(
    "--yes",
    "-y",
    is_flag=True,
    expose_value=False,  # `confirm_guess` finds it in the context.
    callback=lambda context, _, given: context.meta.update(yes=given),
    help="Do not ask when given only the start of a name.",
)
following = together(detach, as_json, namespace)
"""For a command that follows a rollout. It gives the arguments `detach` and `as_json`."""
entering = together(
    click.option("--user", "-u", metavar="USER[:GROUP]", help="Default: the container's own."),
    click.option(
        "--tty/--no-tty",
        default=None,
        help="Give the command a terminal. Default: if stdin and stdout are one.",
    ),
    click.option("--stdin/--no-stdin", default=True, help="Pass stdin on. Default: yes."),
)
