"""`roost alloc fs`. A file's bytes are passed on as they are."""

import click

from roost.cli import flags
from roost.cli.alloc import target
from roost.cli.client import Client, route
from roost.cli.command import Command, Failure
from roost.cli.output import Json, clock_time, moment, print_json, print_table
from roost.model.problem import quoted

_TAIL_BYTES = 2**16


@click.command("fs", cls=Command)
@click.argument("allocation", shell_complete=target.complete_target)
@click.argument("path", default="/")
@target.by_job
@click.option("--stat", is_flag=True, help="Describe PATH, and do not list or print it.")
@click.option("--follow", "-f", is_flag=True, help="Keep printing until the file is deleted.")
@click.option(
    "--tail", "-n", type=flags.whole_number, metavar="LINES", help="Start this far from the end."
)
@flags.as_json
@flags.namespace_without_n
def command(
    allocation: str,
    path: str,
    by_job: bool,
    stat: bool,
    follow: bool,
    tail: int | None,
    as_json: bool,
) -> None:
    """List a folder of ALLOCATION, or print a file. PATH starts at the allocation's own folder.

    \b
    Examples:
      roost alloc fs 5f2c
      roost alloc fs 5f2c web/local/nginx.conf
      roost alloc fs --follow --tail 20 --job web alloc/data/access.log
    """
    client = Client()
    found = target.find_target(client, allocation, by_job)
    file = client.get(route("client", "fs", "stat", found), path=path)
    if stat or file["IsDir"]:
        if follow or tail is not None:
            raise Failure("--follow and --tail are for printing a file")
        files = [file] if stat else client.get(route("client", "fs", "ls", found), path=path)
        if as_json:
            print_json(file if stat else files)
        else:
            print_table([_row(each) for each in files])
        return
    if as_json:
        raise Failure(f"{quoted(path)} is a file; --json is for a folder, or with --stat")
    offset = 0 if tail is None else _start_of_tail(client, found, path, file["Size"], tail)
    stream = route("client", "fs", "stream", found)
    for chunk in client.stream(stream, path=path, offset=offset, follow=follow, plain=True):
        click.echo(chunk, nl=False)


def _row(file: Json) -> Json:
    return {
        "Mode": file["FileMode"],
        "Bytes": file["Size"],
        "Modified": clock_time(moment(file["ModTime"])) if file["ModTime"] else "",
        "Name": file["Name"] + ("/" if file["IsDir"] else ""),
    }


def _start_of_tail(client: Client, allocation_id: str, path: str, size: int, lines: int) -> int:
    """Where the last `lines` lines begin. It reads backwards, a block at a time."""
    if not lines:
        return size
    read_at = route("client", "fs", "readat", allocation_id)
    for end in range(size - 1, 0, -_TAIL_BYTES):  # The very last line break begins no line.
        start = max(0, end - _TAIL_BYTES)
        block = b"".join(client.stream(read_at, path=path, offset=start, limit=end - start))
        pieces = block.rsplit(b"\n", lines)
        if len(pieces) > lines:
            return start + len(pieces[0]) + 1
        lines -= len(pieces) - 1
    return 0
