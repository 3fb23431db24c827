"""Saves a stream in a file that only its owner can read, and that appears whole or not at all."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from roost.cli.command import Failure
from roost.cli.output import printable


def write_whole(path: Path, chunks: Iterable[bytes]) -> None:
    try:
        if path.exists() and not path.is_file():  # A rename would replace the device or the pipe.
            raise Failure(printable(f"cannot write {path}: it is not a regular file"))
        _replace(Path(os.path.realpath(path)), chunks)
    except OSError as error:
        raise Failure(printable(f"cannot write {path}: {error.strerror}")) from None


def _replace(path: Path, chunks: Iterable[bytes]) -> None:
    descriptor, draft = tempfile.mkstemp(".partial", ".roost-", path.parent)  # Mode 0600.
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
