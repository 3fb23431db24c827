"""`roost stack exec`, `run` and `forward`."""

import json
import os
import re
import socket
import threading
from contextlib import suppress

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command, Failure, WithWords
from roost.cli.lookup import STACKS
from roost.cli.output import say, warn
from roost.cli.stack.replicas import Service, find_replica, find_services, replica_flag
from roost.cli.task_exec import Ends, run_interactively, run_remotely
from roost.model.problem import quoted

_target = flags.together(
    click.argument("stack", shell_complete=STACKS.complete), click.argument("service")
)
_WORDS_LAST = {"allow_interspersed_args": False}


@click.command("exec", cls=WithWords, context_settings=_WORDS_LAST)
@_target
@click.argument("words", metavar="COMMAND...", nargs=-1, required=True)
@replica_flag
@flags.entering
@flags.namespace
def execute(
    stack: str,
    service: str,
    words: tuple[str, ...],
    replica: int | None,
    user: str | None,
    tty: bool | None,
    stdin: bool,
) -> None:
    """Run COMMAND inside a running replica of SERVICE, and exit as it does.

    Flags go before STACK. On a terminal, ~. at the start of a line hangs up.

    \b
    Examples:
      roost stack exec shop web sh
      roost stack exec --user postgres shop db psql < fix.sql
    """
    client = Client()
    [found] = find_services(client, stack, [service])
    path = route("client", "allocation", find_replica(client, found, replica), "exec")
    raise click.exceptions.Exit(
        run_interactively(client, path, _query(found, words, user), tty, stdin)
    )


@click.command("run", cls=WithWords, context_settings=_WORDS_LAST)
@_target
@click.argument("words", metavar="[COMMAND]...", nargs=-1)
@flags.entering
@flags.namespace
def run(
    stack: str,
    service: str,
    words: tuple[str, ...],
    user: str | None,
    tty: bool | None,
    stdin: bool,
) -> None:
    """Run COMMAND in a new container like those of SERVICE, and exit as it does.

    It has the service's image, entrypoint, settings, networks and volumes, but takes no traffic. It
    is removed when the command ends, or the connection does. Flags go before STACK.

    \b
    Examples:
      roost stack run shop web ./manage.py migrate
      roost stack run --user root shop web sh
    """
    client = Client()
    [found] = find_services(client, stack, [service])
    path = route("job", found.job_id, "run")
    raise click.exceptions.Exit(
        run_interactively(client, path, _query(found, words, user), tty, stdin)
    )


def _query(service: Service, words: tuple[str, ...], user: str | None) -> dict[str, str]:
    argv = words[1:] if words[:1] == ("--",) else words
    return {"task": service.task, "command": json.dumps(argv), "user": user or ""}


def _ports(text: str) -> tuple[int, int]:
    found = re.fullmatch("(?:([0-9]{1,5}):)?([0-9]{1,5})", text)
    here, there = (int(found[1] or found[2]), int(found[2])) if found else (0, 0)
    if not (here < 2**16 and 0 < there < 2**16):
        raise ValueError(f"{quoted(text)} is not a port, or two as in 15432:5432")
    return here, there


@click.command("forward", cls=Command)
@_target
@click.argument("ports", type=_ports, metavar="[LOCAL:]PORT")
@replica_flag
@flags.namespace
def forward(stack: str, service: str, ports: tuple[int, int], replica: int | None) -> None:
    """Pass connections from a port of this machine's 127.0.0.1 to PORT of SERVICE, until Ctrl-C.

    They go through the server, so the service need publish nothing. A LOCAL of 0 is any free port.

    \b
    Example:
      roost stack forward shop db 15432:5432
    """
    client = Client()
    [found] = find_services(client, stack, [service])
    find_replica(client, found, replica)

    def relay(line: socket.socket) -> None:
        own = Client(namespace=client.namespace)
        with line, suppress(ConnectionError):
            try:  # Each connection finds its replica anew, so this outlasts an update.
                path = route("client", "allocation", find_replica(own, found, replica), "connect")
                run_remotely(own, path, {"port": str(ports[1])}, Ends(line.fileno(), line.fileno()))
            except Failure as failure:
                warn(failure.message)

    try:
        listener = socket.create_server(("127.0.0.1", ports[0]))
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise Failure(f"cannot listen on port {ports[0]}: {cause}; give another LOCAL") from None
    with listener:
        say(f"Forwarding 127.0.0.1:{listener.getsockname()[1]} to port {ports[1]} of {found.name}.")
        while True:
            threading.Thread(target=relay, args=(listener.accept()[0],), daemon=True).start()
