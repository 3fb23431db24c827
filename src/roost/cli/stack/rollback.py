"""`roost stack rollback`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.lookup import confirm_guess
from roost.cli.output import say
from roost.cli.stack.members import complete_stack, pick_stack
from roost.cli.stack.report import report, report_flags
from roost.model.problem import quoted


@click.command("rollback", cls=Command)
@click.argument("stack", shell_complete=complete_stack)
@click.option(
    "--to",
    "revision",
    type=click.IntRange(min=1),
    metavar="REVISION",
    help="The revision to return to. Default: the one before the latest.",
)
@report_flags
@flags.yes
@flags.namespace
def command(
    stack: str, revision: int | None, dry_run: bool, detach: bool, as_json: bool, yes: bool
) -> None:
    """Return every service of STACK to an earlier revision, with its images, configs and secrets.

    Services and networks that came since are removed. Volumes stay as they are now. The exit status
    is that of `roost stack deploy`.

    \b
    Examples:
      roost stack rollback shop
      roost stack rollback --dry-run --to 3 shop
    """
    client = Client()
    name = pick_stack(client, stack)["Name"]
    if not (yes or dry_run):
        confirm_guess(stack, "roll back", name)
    answer = client.put(route("stack", name, "rollback"), {"Revision": revision, "DryRun": dry_run})
    verb = "would return" if dry_run else "returns"
    say(f"Stack {quoted(name)} {verb} to revision {answer['Restores']}.", err=as_json)
    report(client, answer, dry_run, detach, as_json)
