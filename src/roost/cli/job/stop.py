"""`roost job stop`."""

import click

from roost.cli import flags
from roost.cli.client import Client, NotFound, route
from roost.cli.command import Command, Failure
from roost.cli.describe import is_active
from roost.cli.lookup import complete_job, confirm_guess, find_job
from roost.cli.output import say, warn
from roost.model.problem import counted, quoted


@click.command("stop", cls=Command)
@click.argument("job", shell_complete=complete_job)
@click.option("--purge", is_flag=True, help="Also forget the job, with its versions.")
@click.option("--keep-claims", is_flag=True, help="With --purge, keep the job's claims on volumes.")
@flags.detach
@flags.yes
@flags.namespace
def command(job: str, purge: bool, keep_claims: bool, detach: bool, yes: bool) -> None:
    """Stop JOB, and wait until its tasks have ended.

    A stopped job stays in `job status`, with its allocations and their logs, until it is purged.

    \b
    Examples:
      roost job stop web
      roost job stop --purge web
    """
    if keep_claims and not purge:
        raise click.UsageError("--keep-claims goes with --purge; a stopped job keeps its claims")
    purging = {"purge": "true", "keep_claims": "true" if keep_claims else "false"} if purge else {}
    client = Client()
    job_id = find_job(client, job)
    if not yes:
        confirm_guess(job, "stop", job_id)
    name = f"Job {quoted(job_id)}"
    client.delete(route("job", job_id), **purging)
    if detach:
        say(f"{name} is {'purged, and is ' if purge else ''}told to stop.")
        return
    _wait_until_ended(client, job_id)
    say(f"{name} is stopped{' and purged' if purge else ''}.", "green")


def _wait_until_ended(client: Client, job_id: str) -> None:
    index = 0
    while True:
        is_first = index == 0
        allocations, index = client.get_after(route("job", job_id, "allocations"), index)
        active = sum(map(is_active, allocations or ()))
        if not active:
            if silent := sum(each["ClientStatus"] == "unknown" for each in allocations or ()):
                warn(f"{counted(silent, 'allocation')} may run on until a silent node returns")
            return
        if _is_wanted(client, job_id):
            raise Failure(f"job {quoted(job_id)} was started again before its tasks had ended")
        if is_first:
            say(f"Waiting for {counted(active, 'allocation')} to end.")


def _is_wanted(client: Client, job_id: str) -> bool:
    try:
        return not client.get(route("job", job_id))["Stop"]
    except NotFound:  # It is purged, and still lists its allocations until they have ended.
        return False
