"""`roost job dispatch`."""

import base64

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.job.launches import follow_launch
from roost.cli.job.source import FILE, read_file
from roost.cli.lookup import complete_job, find_job


@click.command("dispatch", cls=Command)
@click.argument("job", shell_complete=complete_job)
@click.argument("file", type=FILE, required=False)
@click.option(
    "--meta",
    type=flags.name_and_value,
    multiple=True,
    metavar="NAME=VALUE",
    help="A value that the job's parameterized block asks for. May be repeated.",
)
@click.option(
    "--idempotency-token",
    default="",
    metavar="TEXT",
    help="Launch nothing new if a job was already dispatched with this text.",
)
@flags.detach
@flags.as_json
@flags.namespace
def command(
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
        follow_launch(client, child, receipt, detach=detach, as_json=as_json)
    )
