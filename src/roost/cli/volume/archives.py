"""`roost volume export` and `roost volume import`."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command, Failure
from roost.cli.lookup import complete_node, find_node, node_names
from roost.cli.output import printable, say, short, warn
from roost.cli.volume.finding import complete_volume, find_volume
from roost.cli.whole_files import write_whole
from roost.model.problem import quoted

_BLOCK_BYTES = 2**18


@click.command("export", cls=Command, short_help="Write a volume's files as a tar archive.")
@click.argument("volume", shell_complete=complete_volume)
@click.argument("file", default="-", type=click.Path(dir_okay=False, allow_dash=True))
@click.option("--node", metavar="NODE", shell_complete=complete_node, help="The one on this node.")
@flags.namespace
def export(volume: str, file: str, node: str | None) -> None:
    """Write the files of VOLUME (a name or an id) to FILE, or else to standard output.

    The tar archive keeps owners, modes, times, links, holes and extended attributes. Its files are
    read one after another, so stop a database first.

    \b
    Examples:
      roost volume export shop_data shop_data.tar
      roost volume export shop_data | gzip > shop_data.tar.gz
    """
    if file == "-" and sys.stdout.isatty():
        raise click.UsageError("give a FILE, or send the output somewhere other than a terminal")
    client = Client()
    path = route("volume", "host", find_volume(client, volume, node)["ID"])
    for user in client.get(path)["Allocations"][:1]:
        name = printable(user["Name"])
        warn(f"{name} is using the volume, so the files may be from different moments")
    chunks = client.stream(f"{path}/export")
    if file == "-":
        sys.stdout.buffer.writelines(chunks)
        return
    write_whole(Path(file), chunks)


@click.command("import", cls=Command, short_help="Make a volume from a tar archive.")
@click.argument("name")
@click.argument("file", default="-", type=click.File("rb"))
@click.option(
    "--node",
    metavar="NODE",
    shell_complete=complete_node,
    help="Where to make it. Default: the node with the fewest volumes.",
)
@flags.namespace
def import_archive(name: str, file: BinaryIO, node: str | None) -> None:
    """Make a new volume called NAME from the tar archive in FILE, or else on standard input.

    The archive may be compressed with gzip, xz or zstd. No volume is overwritten, and none is left
    if the archive is damaged or cut off.

    \b
    Examples:
      roost volume import shop_data shop_data.tar
      docker run --rm -v shop_data:/v busybox tar -C /v -c . | roost volume import shop_data
    """
    if file.isatty():
        raise click.UsageError("give a FILE, or send an archive to standard input")
    client = Client()
    node_id = "" if node is None else find_node(client, node)["ID"]
    path = route("volume", "host", "import")
    made = client.upload(path, _Once(file), name=name, node_id=node_id)["Volume"]
    where = quoted(node_names(client).get(made["NodeID"], short(made["NodeID"])))
    say(f"Volume {quoted(name)} ({short(made['ID'])}) is ready on node {where}.", "green")


class _Once:
    """A second server must not be sent the rest of an archive as if it were all of one."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._has_begun = file, False
        self._first = file.read(_BLOCK_BYTES)  # A slow producer keeps no server waiting.
        if not self._first:
            raise Failure("the archive is empty")

    def __iter__(self) -> Iterator[bytes]:
        if self._has_begun:
            raise Failure("the cluster has no leader just now, so nothing was imported")
        self._has_begun = True
        yield self._first
        yield from iter(partial(self._file.read, _BLOCK_BYTES), b"")
