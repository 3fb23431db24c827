"""`roost job scale`, `revert`, `eval`, `stop` and `start`, which change a registered job."""

import contextlib

import click

from roost.cli import flags
from roost.cli.client import Client, NotFound, route
from roost.cli.command import Command, Failure
from roost.cli.describe import is_active, runs_per_node
from roost.cli.lookup import complete_job, confirm_guess, find_job, pick
from roost.cli.output import say, warn
from roost.cli.rollout import follow
from roost.model.problem import counted, quoted


@click.command("scale", cls=Command)
@click.argument("job", shell_complete=complete_job)
@click.argument("group", nargs=-1, metavar="[GROUP]")
@click.argument("count", type=flags.whole_number)
@flags.following
def scale(job: str, group: tuple[str, ...], count: int, detach: bool, as_json: bool) -> None:
    """Set how many allocations a group of JOB has, and follow the change as `job run` does.

    GROUP may be left out if the job has only one. The next `job run` sets the file's count again.
    A system or sysbatch group has 1 allocation on each node, or 0.

    \b
    Examples:
      roost job scale web 5
      roost job scale shop frontend 5
    """
    if len(group) > 1:
        raise click.UsageError("give one group at a time")
    client = Client()
    job_id = find_job(client, job)
    current = client.get(route("job", job_id))
    if current["Stop"]:
        raise Failure(f"job {quoted(job_id)} is stopped; start it with `roost job run`")
    name = pick("group", next(iter(group), None), [each["Name"] for each in current["TaskGroups"]])
    request = {"Count": count, "Target": {"Group": name}, "Message": "set by roost job scale"}
    receipt = client.put(route("job", job_id, "scale"), request)
    each = " on each node" if runs_per_node(current) else ""
    say(f"Group {quoted(name)} of job {quoted(job_id)} is scaled to {count}{each}.", err=as_json)
    raise click.exceptions.Exit(follow(client, job_id, receipt, detach=detach, as_json=as_json))


@click.command("revert", cls=Command)
@click.argument("job", shell_complete=complete_job)
@click.argument("version", type=flags.whole_number, required=False)
@flags.following
def revert(job: str, version: int | None, detach: bool, as_json: bool) -> None:
    """Submit VERSION of JOB again as a new version, and follow it as `job run` does.

    Without VERSION, take the newest stable one before the current. `job history` lists them.

    \b
    Examples:
      roost job revert web
      roost job revert web 3
    """
    client = Client()
    job_id = find_job(client, job)
    current, *earlier = client.get(route("job", job_id, "versions"))["Versions"]
    if version is None:
        version = next((each["Version"] for each in earlier if each["Stable"]), None)
    if version is None:
        raise Failure(f"job {quoted(job_id)} has no earlier stable version; name a version")
    request = {"JobID": job_id, "JobVersion": version, "EnforcePriorVersion": current["Version"]}
    receipt = client.put(route("job", job_id, "revert"), request)
    new = current["Version"] + 1
    say(f"Job {quoted(job_id)} is back at version {version}, as version {new}.", err=as_json)
    raise click.exceptions.Exit(follow(client, job_id, receipt, detach=detach, as_json=as_json))


@click.command("eval", cls=Command)
@click.argument("job", shell_complete=complete_job)
@click.option(
    "--force-reschedule",
    is_flag=True,
    help="Replace failed allocations now, even if they wait for a delay or have no attempt left.",
)
@flags.following
def evaluate(job: str, force_reschedule: bool, detach: bool, as_json: bool) -> None:
    """Have the scheduler look at JOB again, and follow it as `job run` does.

    Work that lacks a place needs none of this: it starts by itself as soon as it has one.

    \b
    Example:
      roost job eval --force-reschedule web
    """
    client = Client()
    job_id = find_job(client, job)
    request = {"JobID": job_id, "EvalOptions": {"ForceReschedule": force_reschedule}}
    receipt = client.put(route("job", job_id, "evaluate"), request)
    say(f"Job {quoted(job_id)} is scheduled again.", err=as_json)
    outcome = follow(
        client, job_id, receipt, detach=detach, as_json=as_json, past_failure=force_reschedule
    )
    raise click.exceptions.Exit(outcome)


@click.command("stop", cls=Command)
@click.argument("job", shell_complete=complete_job)
@click.option("--purge", is_flag=True, help="Also forget the job, with its versions.")
@click.option("--keep-claims", is_flag=True, help="With --purge, keep the job's claims on volumes.")
@flags.detach
@flags.yes
@flags.namespace
def stop(job: str, purge: bool, keep_claims: bool, detach: bool) -> None:
    """Stop JOB, and wait until its tasks have ended.

    A stopped job stays in `job status`, with its allocations and their logs, until it is purged.

    \b
    Examples:
      roost job stop web
      roost job stop --purge web
    """
    if keep_claims and not purge:
        raise click.UsageError("--keep-claims goes with --purge; a stopped job keeps its claims")
    client = Client()
    job_id = find_job(client, job)
    confirm_guess(job, "stop", job_id)
    name = f"Job {quoted(job_id)}"
    client.delete(route("job", job_id), purge=purge, keep_claims=keep_claims)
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


@click.command("start", cls=Command)
@click.argument("job", shell_complete=complete_job)
@flags.following
def start(job: str, detach: bool, as_json: bool) -> None:
    """Start the stopped JOB as it last was, and follow it as `job run` does.

    \b
    Example:
      roost job start web
    """
    client = Client()
    job_id = find_job(client, job)
    stopped = client.get(route("job", job_id))
    if not stopped["Stop"]:
        raise Failure(f"job {quoted(job_id)} is not stopped")
    request = {
        "Job": stopped | {"Stop": False},
        "EnforceIndex": True,
        "JobModifyIndex": stopped["JobModifyIndex"],
    }
    with contextlib.suppress(NotFound):  # It came without a file.
        path = route("job", job_id, "submission")
        request["Submission"] = client.get(path, version=stopped["Version"])
    receipt = client.put(route("jobs"), request)
    say(f"Job {quoted(job_id)} is started, as version {stopped['Version'] + 1}.", err=as_json)
    raise click.exceptions.Exit(follow(client, job_id, receipt, detach=detach, as_json=as_json))
