"""`roost snapshot inspect`."""

from pathlib import Path

import click

from roost.cli import flags
from roost.cli.command import Command
from roost.cli.output import clock_time, print_fields, print_heading, print_json, print_table
from roost.cli.snapshot.passphrase import given_passphrase, passphrase_file
from roost.cli.snapshot.saved import Saved, file_argument


@click.command("inspect", cls=Command)
@file_argument
@passphrase_file
@flags.as_json
def command(file: Path, passphrase_file: Path | None, as_json: bool) -> None:
    """Read the whole snapshot in FILE, check it, and say what it holds. It needs no server.

    \b
    Example:
      roost snapshot inspect backup.snap
    """
    saved = Saved(file, given_passphrase(passphrase_file))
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
    print_heading("Records")
    print_table([{"Kind": name, "Count": count} for name, count in sorted(manifest.rows.items())])
