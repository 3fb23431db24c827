"""A passphrase from a file, the environment or the terminal, and never from an argument."""

import os
import sys
from pathlib import Path

import click

from roost.cli.command import Failure

_MAX_BYTES = 4096


class Passphrase:
    def __init__(self, variable: str) -> None:
        self._variable = variable
        self.flag = click.option(
            "--passphrase-file",
            type=click.Path(dir_okay=False, path_type=Path),
            help=f"A file that holds the passphrase. Default: the value of {variable}.",
        )

    def given(self, path: Path | None) -> bytes | None:
        if path:
            with path.open("rb") as file:
                passphrase = file.read(_MAX_BYTES + 1)
        elif self._variable in os.environ:
            passphrase = os.fsencode(os.environ[self._variable])
        else:
            return None
        # An empty one is a script's mistake, and must not lead to a file that anyone can read.
        if not passphrase.rstrip(b"\r\n") or len(passphrase) > _MAX_BYTES:
            place = path or self._variable
            raise Failure(f"the passphrase in {place} must be 1 to {_MAX_BYTES:,} bytes")
        return passphrase.rstrip(b"\r\n")

    def ask(self, why: str, twice: bool = False) -> bytes:
        if not (sys.stdin and sys.stdin.isatty()):
            raise Failure(f"{why}; give --passphrase-file, or set {self._variable}")
        typed = click.prompt("Passphrase", hide_input=True, confirmation_prompt=twice, err=True)
        return os.fsencode(typed)
