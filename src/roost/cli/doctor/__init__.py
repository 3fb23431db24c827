"""`roost doctor`."""

import click

from roost.cli import flags
from roost.cli.command import Command
from roost.cli.output import print_json, printable, say

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


@click.command("doctor", cls=Command)
@click.option(
    "--server", metavar="URL", help="A server to try. Default: those that are known here."
)
@flags.as_json
def doctor(server: str | None, as_json: bool) -> None:
    """Check this machine, and print the command that mends each finding.

    It looks at the kernel, cgroups, tools, ports, firewall and clock, and at the way to the servers
    and to this node's peers. It changes nothing. The exit status is 1 if there is a problem.

    \b
    Examples:
      roost doctor
      roost doctor --server https://10.0.0.5:4646
    """
    from roost.cli.doctor import machine, reach

    findings = [*machine.check(), *reach.check(server)]
    if as_json:
        print_json([{k.title(): v for k, v in each._asdict().items()} for each in findings])
    else:
        for subject, grade, text, remedy in findings:
            say(printable(f"{grade:8}{subject}: {text}"), _COLOURS[grade])
            if remedy:
                say(printable(f"{'':10}{remedy}"))
    if any(each.grade == "problem" for each in findings):
        raise click.exceptions.Exit(1)
