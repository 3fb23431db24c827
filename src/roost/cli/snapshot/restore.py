"""`roost snapshot restore`."""

from pathlib import Path

import click

from roost.cli.client import Client, Conflict, route
from roost.cli.command import Command
from roost.cli.lookup import confirm
from roost.cli.output import clock_time, say
from roost.cli.snapshot.passphrase import given_passphrase, passphrase_file
from roost.cli.snapshot.saved import Saved, file_argument


@click.command("restore", cls=Command)
@file_argument
@passphrase_file
@click.option("--yes", "-y", is_flag=True, help="Do not ask before replacing a cluster in use.")
def command(file: Path, passphrase_file: Path | None, yes: bool) -> None:
    """Replace the cluster's whole state with the snapshot in FILE.

    It asks first if the cluster has jobs, variables or volumes. Your token stays valid.

    \b
    Example:
      roost snapshot restore backup.snap
    """
    saved = Saved(file, given_passphrase(passphrase_file))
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
