"""`roost job stop`."""

import sys

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command, Failure
from roost.cli.describe import is_active
from roost.cli.lookup import complete_job, find_job
from roost.cli.output import counted, say
from roost.model.problem import quoted


@click.command("stop", cls=Command)
@click.argument("job", shell_complete=complete_job)
@click.option("--purge", is_flag=True, help="Also forget the job, with its versions.")
@flags.detach
@click.option("--yes", "-y", is_flag=True, help="Do not ask when JOB is only the start of a name.")
def command(job: str, purge: bool, detach: bool, yes: bool) -> None:
    """Stop JOB, and wait until its tasks have ended.

    A stopped job stays in `job status`, with its allocations and their logs, until it is purged.

    \b
    Examples:
      roost job stop web
      roost job stop --purge web
    """
    client = Client()
    job_id = find_job(client, job)
    if job_id != job and not yes:
        _confirm(job, job_id)
    name = f"Job {quoted(job_id)}"
    if detach:
        client.delete(route("job", job_id), purge="true" if purge else "false")
        say(f"{name} is {'purged, and is ' if purge else ''}told to stop.")
        return
    # A purged job lists no allocations, so the wait comes first.
    client.delete(route("job", job_id))
    _wait_until_ended(client, job_id)
    if purge:
        client.delete(route("job", job_id), purge="true")
    say(f"{name} is stopped{' and purged' if purge else ''}.", "green")


def _confirm(typed: str, job_id: str) -> None:
    if not (sys.stdin and sys.stdin.isatty()):
        raise Failure(
            f"{quoted(typed)} is only the start of {quoted(job_id)}; add --yes to stop it"
        )
    if not click.confirm(f"Stop the job {quoted(job_id)}?"):
        raise Failure("nothing was stopped")


def _wait_until_ended(client: Client, job_id: str) -> None:
    index = 0
    while True:
        is_first = index == 0
        allocations, index = client.get_after(route("job", job_id, "allocations"), index)
        active = sum(map(is_active, allocations or ()))
        if not active:
            return
        if not client.get(route("job", job_id))["Stop"]:
            raise Failure(f"job {quoted(job_id)} was started again before its tasks had ended")
        if is_first:
            say(f"Waiting for {counted(active, 'allocation')} to end.")
