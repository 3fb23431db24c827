"""A snapshot's passphrase. It is never an argument, which other users could see, nor sent."""

import os
import sys
from pathlib import Path

import click

from roost.cli.command import Failure

VARIABLE = "ROOST_SNAPSHOT_PASSPHRASE"

_MOST_BYTES = 4096

passphrase_file = click.option(
    "--passphrase-file",
    type=click.Path(dir_okay=False, path_type=Path),
    help=f"A file that holds the passphrase. Default: the value of {VARIABLE}.",
)


def given_passphrase(path: Path | None) -> bytes | None:
    if path:
        with path.open("rb") as file:
            passphrase = file.read(_MOST_BYTES + 1)
    elif VARIABLE in os.environ:
        passphrase = os.fsencode(os.environ[VARIABLE])
    else:
        return None
    # An empty one is a script's mistake, and must not lead to a file that anyone can read.
    if not passphrase.rstrip(b"\r\n") or len(passphrase) > _MOST_BYTES:
        raise Failure(f"the passphrase in {path or VARIABLE} must be 1 to {_MOST_BYTES:,} bytes")
    return passphrase.rstrip(b"\r\n")


def ask_passphrase(why: str, twice: bool = False) -> bytes:
    if not (sys.stdin and sys.stdin.isatty()):
        raise Failure(f"{why}; give --passphrase-file, or set {VARIABLE}")
    typed = click.prompt("Passphrase", hide_input=True, confirmation_prompt=twice, err=True)
    return os.fsencode(typed)
