"""Flags that several commands take, and the readers of their values.

A reader raises ValueError with a sentence, which click shows beside the flag's name.
"""

from urllib.parse import urlsplit

import click

from roost.model.duration import parse_duration
from roost.model.problem import quoted

_LARGEST_NUMBER = 2**53


def host_and_port(text: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{text}")
        if parts.hostname and parts.port is not None and parts.netloc == text:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise ValueError(f'{quoted(text)} is not a host and port such as "127.0.0.1:4646"')


def whole_number(text: str | int) -> int:
    digits = str(text)
    if not (digits.isascii() and digits.isdigit()):
        raise ValueError(f"{quoted(digits)} is not a whole number of 0 or more")
    if len(digits) > len(str(_LARGEST_NUMBER)) or int(digits) > _LARGEST_NUMBER:
        raise ValueError(f"{quoted(digits)} is too large")
    return int(digits)


def positive_number(text: str | int) -> int:
    if (number := whole_number(text)) == 0:
        raise ValueError("it must be at least 1")
    return number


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


bind = click.option(
    "--bind",
    type=host_and_port,
    default="127.0.0.1:4646",
    show_default=True,
    metavar="HOST:PORT",
    help="Where to serve the API. Port 0 picks a free one.",
)
server = click.option(
    "--server", metavar="URL", help="The server to join. Default: the one that other commands use."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
detach = click.option(
    "--detach", is_flag=True, help="Return as soon as the server has accepted the change."
)
