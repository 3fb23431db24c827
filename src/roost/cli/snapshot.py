"""`roost snapshot`. A passphrase is never an argument, which other users could see, nor sent."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import click

from roost.cli import flags
from roost.cli.client import Client, Conflict, route
from roost.cli.command import Failure, Group
from roost.cli.lookup import confirm
from roost.cli.output import clock_time, print_fields, print_json, print_section, printable, say
from roost.cli.passphrases import Passphrase
from roost.cli.whole_files import write_whole
from roost.journal import snapshot_file
from roost.journal.snapshot_file import BadSnapshot, Decoder, Manifest, NeedsPassphrase, Reader

_PASSPHRASE = Passphrase("ROOST_SNAPSHOT_PASSPHRASE")
_CHUNK_BYTES = 2**20
_file_argument = click.argument("file", type=click.Path(dir_okay=False, path_type=Path))


class _SavedFile:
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
            self._passphrase = _PASSPHRASE.ask(self._failure(error).message)
            return self._check()
        return reader, decoder.finish()

    def _frames(self, reader: Reader) -> Iterator[bytes]:
        with self._path.open("rb") as file:
            yield from snapshot_file.read(iter(partial(file.read, _CHUNK_BYTES), b""), reader)

    def _failure(self, error: BadSnapshot) -> Failure:
        return Failure(printable(f"the snapshot {self._path} {error}"))


@click.group("snapshot", cls=Group)
def snapshot() -> None:
    """Back the cluster up, restore it, or move it between SQLite and etcd.

    \b
    Example:
      roost snapshot save backup.snap
    """


@snapshot.command("save", short_help="Write the cluster's whole state to a file.")
@_file_argument
@click.option("--encrypt", is_flag=True, help="Ask for a passphrase, if none is given.")
@_PASSPHRASE.flag
def save(file: Path, encrypt: bool, passphrase_file: Path | None) -> None:
    """Write the cluster's whole state to FILE, which is replaced only by a whole snapshot.

    The file holds every job, and the keys to every variable. A passphrase encrypts it.

    \b
    Examples:
      roost snapshot save backup.snap
      roost snapshot save --passphrase-file /etc/roost/passphrase backup.snap
    """
    passphrase = _PASSPHRASE.given(passphrase_file)
    if encrypt and not passphrase:
        passphrase = _PASSPHRASE.ask("--encrypt has no terminal to ask on", twice=True)
    decoder = Decoder()

    def checked_frames() -> Iterator[bytes]:
        for frame in snapshot_file.read(Client().stream(route("operator", "snapshot")), Reader()):
            decoder.decode(frame)
            yield frame
        decoder.finish()

    try:
        write_whole(file, snapshot_file.written(checked_frames(), passphrase))
    except BadSnapshot as error:
        raise Failure(printable(f"nothing was saved: the server's snapshot {error}")) from None
    secrecy = "encrypted" if passphrase else "not encrypted, and holds the cluster's secrets"
    say(f"Saved the cluster at index {decoder.finish().index} to {file}. It is {secrecy}.")


@snapshot.command("restore", short_help="Replace the cluster's whole state with a file's.")
@_file_argument
@_PASSPHRASE.flag
@click.option("--yes", "-y", is_flag=True, help="Do not ask before replacing a cluster in use.")
def restore(file: Path, passphrase_file: Path | None, yes: bool) -> None:
    """Replace the cluster's whole state with the snapshot in FILE.

    It asks first if the cluster has jobs, variables or volumes. Your token stays valid.

    \b
    Example:
      roost snapshot restore backup.snap
    """
    saved = _SavedFile(file, _PASSPHRASE.given(passphrase_file))
    client, path = Client(), route("operator", "snapshot")
    try:
        answer = client.upload(path, saved, force=yes)
    except Conflict as conflict:
        loss = conflict.message.partition(";")[0]  # The rest is advice for users of the API.
        confirm(f"Go on, though {loss}?", f"{loss}; add --yes to do it")
        answer = client.upload(path, saved, force=True)
    manifest = saved.manifest
    say(
        f"Restored cluster {manifest.cluster_id} as it was at {clock_time(manifest.taken_ns)}. "
        f"Its index is now {answer['Index']}."
    )


@snapshot.command("inspect", short_help="Check a file, and say what it holds.")
@_file_argument
@_PASSPHRASE.flag
@flags.as_json
def inspect(file: Path, passphrase_file: Path | None, as_json: bool) -> None:
    """Read the whole snapshot in FILE, check it, and say what it holds. It needs no server.

    \b
    Example:
      roost snapshot inspect backup.snap
    """
    saved = _SavedFile(file, _PASSPHRASE.given(passphrase_file))
    manifest, reader = saved.manifest, saved.reader
    facts = {
        "Cluster": manifest.cluster_id,
        "Index": manifest.index,
        "Taken": manifest.taken_ns,
        "Release": manifest.release,
        "Format": reader.version,
        "Encrypted": reader.is_encrypted,
    }
    if as_json:
        print_json(facts | {"Records": manifest.rows})
        return
    encrypted = "yes" if reader.is_encrypted else "no"
    print_fields(facts | {"Taken": clock_time(manifest.taken_ns), "Encrypted": encrypted})
    print_section(
        "Records", [{"Kind": name, "Count": count} for name, count in sorted(manifest.rows.items())]
    )
