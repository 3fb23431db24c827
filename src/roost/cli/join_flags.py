"""The flags by which a node joins a cluster, and trusts its servers."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from roost.cli import flags
from roost.cli.command import Failure

if TYPE_CHECKING:
    from roost.model.join_token import JoinToken


_VARIABLE = "ROOST_JOIN_TOKEN"
_MOST_BYTES = 4096
_FILE = click.Path(dir_okay=False, path_type=Path)
join_flags = flags.together(
    click.option(
        "--join",
        metavar="TOKEN",
        help=f"Get a credential of the node's own with this join token. Default: {_VARIABLE}.",
    ),
    click.option("--join-file", type=_FILE, help="Read the join token from this file."),
    click.option(
        "--ca-file",
        type=_FILE,
        help="Trust this authority for servers. Default: ROOST_CACERT, else NOMAD_CACERT.",
    ),
)


def join_token(given: str | None, file: Path | None) -> "JoinToken | None":
    from roost.model.join_token import parse_join_token

    if given is not None and file:
        raise click.UsageError("give --join or --join-file, and not both")
    source, text = (
        ("--join", given) if given is not None else (_VARIABLE, os.environ.get(_VARIABLE) or None)
    )
    try:
        if file:
            source = f"--join-file {file}"
            with file.open(errors="replace") as opened:
                text = opened.read(_MOST_BYTES)
        return None if text is None else parse_join_token(text)
    except (OSError, ValueError) as error:
        raise Failure(f"{source}: {getattr(error, 'strerror', error)}") from None
