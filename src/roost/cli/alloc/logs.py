"""`roost alloc logs`. A task's bytes are passed on as they are."""

from collections.abc import Iterator
from itertools import chain
from queue import Queue
from threading import Thread

import click

from roost.cli import flags
from roost.cli.alloc.target import by_job, complete_target, find_target, find_task
from roost.cli.client import Client
from roost.cli.command import Command
from roost.cli.task_logs import TaskLog

_LONGEST_LINE = 2**20


@click.command("logs", cls=Command)
@click.argument("allocation", shell_complete=complete_target)
@click.argument("task", required=False)
@by_job
@click.option("--stdout", is_flag=True, help="Read stdout, which is the default.")
@click.option("--stderr", is_flag=True, help="Read stderr, or with --stdout both.")
@click.option("--follow", "-f", is_flag=True, help="Keep printing until the task ends.")
@click.option(
    "--tail", "-n", type=flags.whole_number, metavar="LINES", help="Start this far from the end."
)
@flags.namespace_without_n
def command(
    allocation: str,
    task: str | None,
    by_job: bool,
    stdout: bool,
    stderr: bool,
    follow: bool,
    tail: int | None,
) -> None:
    """Print the output of a task of ALLOCATION. TASK may be left out if there is only one.

    \b
    Examples:
      roost alloc logs 5f2c
      roost alloc logs --stderr --tail 20 5f2c proxy
      roost alloc logs --follow --job web
    """
    client = Client()
    allocation_id = find_target(client, allocation, by_job)
    name = find_task(client, allocation_id, task)
    first = TaskLog(client, allocation_id, name, "stderr" if stderr and not stdout else "stdout")
    chunks = _chunks(first, follow, tail)
    if stdout and stderr:
        second = _chunks(TaskLog(Client(), allocation_id, name, "stderr"), follow, tail)
        both = _whole_lines(chunks), _whole_lines(second)
        chunks = _as_they_come(*both) if follow else chain(*both)
    for chunk in chunks:
        click.echo(chunk, nl=False)


def _chunks(log: TaskLog, follow: bool, tail: int | None) -> Iterator[bytes]:
    end = None if tail is None else log.tail(tail)
    if follow:
        yield from log.follow(None if end is None else len(end))
    else:
        yield from log.read() if end is None else [end]


def _whole_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """So that one stream's output never lands inside a line of the other's."""
    rest = b""
    for chunk in chunks:
        text = rest + chunk
        cut = len(text) if len(text) > _LONGEST_LINE else text.rfind(b"\n") + 1
        rest = text[cut:]
        yield text[:cut]
    if rest:
        yield rest + b"\n"


def _as_they_come(*streams: Iterator[bytes]) -> Iterator[bytes]:
    arrived: Queue[bytes | Exception | None] = Queue(maxsize=len(streams))

    def pump(stream: Iterator[bytes]) -> None:
        try:
            for chunk in stream:
                arrived.put(chunk)
        except Exception as error:  # The main thread raises it.
            arrived.put(error)
        arrived.put(None)

    for stream in streams:
        Thread(target=pump, args=(stream,), daemon=True).start()
    for _ in streams:
        for each in iter(arrived.get, None):
            if isinstance(each, Exception):
                raise each
            yield each
