"""`roost acl bootstrap`."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path

import click

from roost.cli import flags
from roost.cli.acl.token.common import print_token
from roost.cli.client import Client, route
from roost.cli.command import Command, Failure
from roost.cli.output import printable
from roost.model.acl.records import BOOTSTRAP_FILE


@click.command("bootstrap", cls=Command)
@click.option(
    "--data-dir",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="The leading server's data folder. Being able to write there stands in for a token.",
)
@flags.as_json
def command(data_dir: Path | None, as_json: bool) -> None:
    """Make a management token, with another or with the running server's data folder.

    \b
    Example:
      sudo roost acl bootstrap --data-dir /var/lib/roost
    """
    client = Client()
    with _secret_in(data_dir) if data_dir else contextlib.nullcontext("") as secret:
        token = client.put(route("acl", "bootstrap"), {"BootstrapSecret": secret})
    print_token(token, as_json, is_new=True)


@contextlib.contextmanager
def _secret_in(data_dir: Path) -> Iterator[str]:
    path, secret = data_dir / BOOTSTRAP_FILE, str(uuid.uuid4())
    try:
        path.unlink(missing_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            if os.geteuid() == 0:  # The server may run as another user.
                os.fchown(file.fileno(), data_dir.stat().st_uid, -1)
            print(secret, file=file)
    except OSError as error:
        raise Failure(f"cannot write {printable(str(path))}: {error.strerror}") from None
    try:
        yield secret
    finally:
        path.unlink(missing_ok=True)
