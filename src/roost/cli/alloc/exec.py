"""`roost alloc exec`."""

import json
import os

import click

from roost.cli import flags
from roost.cli.alloc import target
from roost.cli.client import Client, route
from roost.cli.command import Command, Failure


class _Exec(Command):
    def _with_two_dashes(self, ctx: click.Context, args: list[str]) -> list[str]:
        """The words after ALLOCATION are the command's own, whatever they look like."""
        spelled = super()._with_two_dashes(ctx, args)
        words = self.make_parser(ctx).parse_args(list(spelled))[0].get("words")
        own = len(args) - (len(words) if isinstance(words, tuple) else 0)
        return spelled[:own] + args[own:]


@click.command("exec", cls=_Exec, context_settings={"allow_interspersed_args": False})
@click.argument("allocation", shell_complete=target.complete_target)
@click.argument("words", metavar="COMMAND...", nargs=-1, required=True)
@click.option("--task", metavar="NAME", help="The task to enter, if there are several.")
@target.by_job
@click.option(
    "--tty/--no-tty",
    default=None,
    help="Give the command a terminal. Default: if stdin and stdout are one.",
)
@click.option("--stdin/--no-stdin", default=True, help="Pass stdin on. Default: yes.")
@flags.namespace
def command(
    allocation: str,
    words: tuple[str, ...],
    task: str | None,
    by_job: bool,
    tty: bool | None,
    stdin: bool,
) -> None:
    """Run COMMAND inside a running task of ALLOCATION, and exit as it does.

    Flags go before ALLOCATION. On a terminal, ~. at the start of a line hangs up.

    \b
    Examples:
      roost alloc exec 5f2c /bin/sh
      roost alloc exec --task db --job shop psql < fix.sql
    """
    from roost.cli.alloc.remote import run_remotely

    argv = words[1:] if words[0] == "--" else words
    if tty and not (stdin and os.isatty(0)):
        raise Failure("--tty needs stdin to be a terminal, and to be passed on")
    tty = stdin and os.isatty(0) and os.isatty(1) if tty is None else tty
    client = Client()
    found = target.find_target(client, allocation, by_job)
    query = {
        "task": target.find_task(client, found, task),
        "command": json.dumps(argv),
        "tty": str(tty),
    }
    path = route("client", "allocation", found, "exec")
    raise click.exceptions.Exit(run_remotely(path, query, tty, stdin))
