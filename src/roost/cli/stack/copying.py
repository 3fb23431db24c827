"""`roost stack cp`. It runs tar in the container, so a link there can lead nowhere else."""

import json
import os
import posixpath
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import IO, NamedTuple

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command, Failure
from roost.cli.lookup import STACKS
from roost.cli.output import printable
from roost.cli.stack.replicas import find_replica, find_services, replica_flag
from roost.cli.task_exec import Ends, run_remotely
from roost.model.problem import quoted


class _Replica(NamedTuple):
    client: Client
    path: str
    query: dict[str, str]

    def run(self, *argv: str, given: IO[bytes] | None = None, into: IO[bytes] | None = None) -> str:
        """Returns its complaint, if it failed."""
        with tempfile.TemporaryFile() as said:
            ends = Ends(given.fileno() if given else None, (into or said).fileno(), said.fileno())
            query = self.query | {"command": json.dumps(argv)}
            code = run_remotely(self.client, self.path, query, ends)
            said.seek(0)
            complaint = printable(said.read(1000).decode(errors="replace").partition("\n")[0])
        return complaint or f"{argv[0]} exited with {code}" if code else ""


@click.command("cp", cls=Command)
@click.argument("stack", shell_complete=STACKS.complete)
@click.argument("source")
@click.argument("target")
@replica_flag
@click.option("--user", "-u", metavar="USER[:GROUP]", default="", help="Read or write as this one.")
@flags.namespace
def command(stack: str, source: str, target: str, replica: int | None, user: str) -> None:
    """Copy a file or a folder into or out of a running replica. Its image must have tar.

    One of SOURCE and TARGET is SERVICE:PATH. If TARGET is a folder, the copy goes into it.

    \b
    Examples:
      roost stack cp shop db:/tmp/dump.sql .
      roost stack cp shop ./fixtures web:/app
    """
    (sender, from_path), (receiver, to_path) = map(_parts, (source, target))
    if bool(sender) == bool(receiver):
        raise click.UsageError("exactly one of SOURCE and TARGET must be SERVICE:PATH")
    client = Client()
    [service] = find_services(client, stack, [sender or receiver])
    path = route("client", "allocation", find_replica(client, service, replica), "exec")
    found = _Replica(client, path, {"task": service.task, "user": user})
    try:
        with tempfile.TemporaryFile(dir="/var/tmp") as archive:
            copy = _fetch if sender else _send
            if complaint := copy(found, from_path, to_path, archive):
                raise Failure(f"cannot copy {quoted(source)}: {complaint}")
    except OSError as error:
        raise Failure(printable(f"cannot copy {error.filename}: {error.strerror}")) from None


def _parts(text: str) -> tuple[str, str]:
    service, colon, path = text.partition(":")
    return (service, path or ".") if colon and service and "/" not in service else ("", text)


def _send(replica: _Replica, source: str, target: str, archive: IO[bytes]) -> str:
    folder, name = target, Path(source).resolve().name
    if replica.run("test", "-d", target):
        folder, name = posixpath.split(target)
    with tarfile.open(fileobj=archive, mode="w") as packing:
        packing.add(os.path.realpath(source), f"./{name}")
    archive.seek(0)
    return replica.run("tar", "-xof", "-", "-C", folder or ".", given=archive)


def _fetch(replica: _Replica, source: str, target: str, archive: IO[bytes]) -> str:
    """It is unpacked apart, so that a container cannot write more than what was asked for."""
    folder, name = posixpath.split(posixpath.normpath(source))
    if complaint := replica.run("tar", "-cf", "-", "-C", folder or ".", f"./{name}", into=archive):
        return complaint
    place = Path(target, name) if Path(target).is_dir() else Path(target)
    with tempfile.TemporaryDirectory(prefix=".roost-", dir=place.parent) as apart:
        archive.seek(0)
        argv = ["tar", "-xf", "-", "--no-same-owner", "--no-same-permissions", "-C", apart]
        if subprocess.run(argv, stdin=archive, check=False).returncode:
            return "what the container sent cannot be unpacked"
        if place.is_dir() and any(place.iterdir()):  # A link from an earlier copy may be in it.
            return f"{printable(str(place))} is there already, and is not empty"
        Path(apart, name).replace(place)
    return ""
