"""A snapshot on this machine's disk."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import click

from roost.cli.command import Failure
from roost.cli.output import printable
from roost.cli.snapshot.passphrase import ask_passphrase
from roost.journal import snapshot_file
from roost.journal.snapshot_file import BadSnapshot, Decoder, Manifest, NeedsPassphrase, Reader

_CHUNK_BYTES = 2**20

file_argument = click.argument("file", type=click.Path(dir_okay=False, path_type=Path))


class Saved:
    """It is checked whole when it is opened. Iterating over it gives the file unencrypted."""

    def __init__(self, path: Path, passphrase: bytes | None) -> None:
        self._path, self._passphrase = path, passphrase
        try:
            self.reader, self.manifest = self._check()
        except BadSnapshot as error:
            raise self._failure(error) from None

    def __iter__(self) -> Iterator[bytes]:
        try:
            yield from snapshot_file.written(self._frames(Reader(self._passphrase)))
        except BadSnapshot as error:
            raise self._failure(error) from None

    def _check(self) -> tuple[Reader, Manifest]:
        reader, decoder = Reader(self._passphrase), Decoder()
        try:
            for frame in self._frames(reader):
                decoder.decode(frame)
        except NeedsPassphrase as error:
            self._passphrase = ask_passphrase(self._failure(error).message)
            return self._check()
        return reader, decoder.finish()

    def _frames(self, reader: Reader) -> Iterator[bytes]:
        with self._path.open("rb") as file:
            yield from snapshot_file.read(iter(partial(file.read, _CHUNK_BYTES), b""), reader)

    def _failure(self, error: BadSnapshot) -> Failure:
        return Failure(printable(f"the snapshot {self._path} {error}"))
