"""`roost snapshot save`."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from roost.cli.client import Client, route
from roost.cli.command import Command, Failure
from roost.cli.output import printable, say
from roost.cli.snapshot.passphrase import ask_passphrase, given_passphrase, passphrase_file
from roost.cli.snapshot.saved import file_argument
from roost.journal import snapshot_file
from roost.journal.snapshot_file import BadSnapshot, Decoder, Reader


@click.command("save", cls=Command)
@file_argument
@click.option("--encrypt", is_flag=True, help="Ask for a passphrase, if none is given.")
@passphrase_file
def command(file: Path, encrypt: bool, passphrase_file: Path | None) -> None:
    """Write the cluster's whole state to FILE, which is replaced only by a whole snapshot.

    The file holds every job, and the keys to every variable. A passphrase encrypts it.

    \b
    Examples:
      roost snapshot save backup.snap
      roost snapshot save --passphrase-file /etc/roost/passphrase backup.snap
    """
    passphrase = given_passphrase(passphrase_file)
    if encrypt and not passphrase:
        passphrase = ask_passphrase("--encrypt has no terminal to ask on", twice=True)
    decoder = Decoder()

    def checked_frames() -> Iterator[bytes]:
        for frame in snapshot_file.read(Client().stream(route("operator", "snapshot")), Reader()):
            decoder.decode(frame)
            yield frame
        decoder.finish()

    try:
        _write_whole(file, snapshot_file.written(checked_frames(), passphrase))
    except BadSnapshot as error:
        raise Failure(printable(f"nothing was saved: the server's snapshot {error}")) from None
    except OSError as error:
        raise Failure(printable(f"cannot write {file}: {error.strerror}")) from None
    secrecy = "encrypted" if passphrase else "not encrypted, and holds the cluster's secrets"
    say(f"Saved the cluster at index {decoder.finish().index} to {file}. It is {secrecy}.")


def _write_whole(path: Path, chunks: Iterable[bytes]) -> None:
    if path.exists() and not path.is_file():  # A rename would replace the device or the pipe.
        raise Failure(printable(f"cannot write {path}: it is not a regular file"))
    path = Path(os.path.realpath(path))
    descriptor, draft = tempfile.mkstemp(".partial", ".roost-snapshot-", path.parent)  # Mode 0600.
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
