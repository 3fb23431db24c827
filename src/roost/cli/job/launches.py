"""`roost job dispatch` and `periodic`: launching a run of a job that runs nothing itself."""

import base64

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command, Group, Outcome
from roost.cli.job.source import FILE, read_file
from roost.cli.lookup import complete_job, find_job
from roost.cli.output import Json, say
from roost.cli.rollout import follow
from roost.model.problem import quoted


@click.command("dispatch", cls=Command)
@click.argument("job", shell_complete=complete_job)
@click.argument("file", type=FILE, required=False)
@flags.pairs("--meta", help="A value that the job's parameterized block asks for. May be repeated.")
@click.option(
    "--idempotency-token",
    default="",
    metavar="TEXT",
    help="Launch nothing new if a job was already dispatched with this text.",
)
@flags.following
def dispatch(
    job: str,
    file: str | None,
    meta: tuple[tuple[str, str], ...],
    idempotency_token: str,
    detach: bool,
    as_json: bool,
) -> None:
    """Launch the parameterized JOB, and follow it as `job run` does.

    FILE ("-" for standard input) is its payload.

    \b
    Example:
      roost job dispatch --meta to=ops@example.com mail message.txt
    """
    payload = b"" if file is None else read_file(file)
    client = Client()
    job_id = find_job(client, job)
    request = {"JobID": job_id, "Meta": dict(meta), "Payload": base64.b64encode(payload).decode()}
    receipt = client.put(
        route("job", job_id, "dispatch"), request, idempotency_token=idempotency_token
    )
    child = receipt["DispatchedJobID"]
    raise click.exceptions.Exit(
        _follow_launch(client, child, receipt, detach=detach, as_json=as_json)
    )


@click.group("periodic", cls=Group)
def periodic() -> None:
    """Launch a periodic job ahead of its time.

    \b
    Examples:
      roost job periodic force backup
    """


@periodic.command("force", short_help="Launch a run now.")
@click.argument("job", shell_complete=complete_job)
@flags.following
def force(job: str, detach: bool, as_json: bool) -> None:
    """Launch a run of the periodic JOB now, and follow it as `job run` does.

    It ignores prohibit_overlap, and does not move the next scheduled run.

    \b
    Example:
      roost job periodic force backup
    """
    client = Client()
    receipt = client.put(route("job", find_job(client, job), "periodic", "force"), {})
    child = client.get(route("evaluation", receipt["EvalID"]))["JobID"]
    raise click.exceptions.Exit(
        _follow_launch(client, child, receipt, detach=detach, as_json=as_json)
    )


def _follow_launch(
    client: Client, job_id: str, receipt: Json, *, detach: bool, as_json: bool
) -> Outcome:
    child = client.get(route("job", job_id))
    is_new = receipt.get("EvalID") or child.get("Periodic")
    news = "is launched" if is_new else "was launched before, with the same token"
    say(f"Job {quoted(job_id)} {news}.", err=as_json)
    receipt = receipt | {"JobID": job_id, "JobModifyIndex": child["JobModifyIndex"]}
    return follow(client, job_id, receipt, detach=detach, as_json=as_json)
