"""The entry point. Whatever a user can cause ends in a sentence or in silence, not a traceback."""

import atexit
import gc
import io
import os
import sys
from contextlib import suppress
from typing import NoReturn

_YOUNG_OBJECTS = 50_000  # More than a command's imports make, none of which is garbage.
_INTERRUPTED = 130


def main() -> NoReturn:
    gc.set_threshold(_YOUNG_OBJECTS)
    status: int | None = None
    # The first to be registered is the last to run, after threads and the other handlers.
    atexit.register(lambda: status is None or _exit_at_once(status))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")

    import click

    from roost.cli.root import roost

    try:
        status = roost.main(prog_name="roost", standalone_mode=False) or 0
    except click.Abort:
        status = _INTERRUPTED
    sys.exit(status)


def _exit_at_once(status: int) -> NoReturn:
    """Python would take every module apart, which is a fifth of a command's time."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):  # A closed pipe or a full disk, which the command has met already.
            stream.flush()
    os._exit(status)
