"""`roost why`. It exits with 0 whenever it has an answer, good or bad."""

import contextlib
from collections.abc import Container, Iterator

import click

from roost.cli import flags
from roost.cli.client import Client, NotFound, route
from roost.cli.command import Command
from roost.cli.describe import deployment_command
from roost.cli.explanation import print_warnings, reason_lines
from roost.cli.lookup import complete_job, find_job
from roost.cli.output import Json, print_json, say, say_wrapped


@click.command("why", cls=Command)
@click.argument("job", required=False, shell_complete=complete_job)
@flags.as_json
@flags.namespace
def command(job: str | None, as_json: bool) -> None:
    """Say why any of JOB is not running, and what would let it.

    Without JOB, do so for every job that is not as it should be. A slot is a replica's place in
    its group: the number in an allocation's name.

    \b
    Examples:
      roost why
      roost why web
      roost why --json web | jq .Settled
    """
    client = Client()
    if job is not None:
        explanation = client.get(route("job", find_job(client, job), "why"))
        if as_json:
            print_json(explanation)
        else:
            _print_explanation(client, explanation)
        return
    unsettled = list(_unsettled(client))
    if as_json:
        print_json([explanation for _, explanation in unsettled])
        return
    if not unsettled:
        say("No job is waiting for anything.", "green")
    for number, (namespace, explanation) in enumerate(unsettled):
        if number:
            say()
        shown = {each["JobID"] for space, each in unsettled if space == namespace}
        _print_explanation(Client(namespace=namespace), explanation, shown)


def _unsettled(client: Client) -> Iterator[tuple[str, Json]]:
    """Each explanation with its job's namespace."""
    for job in client.get(route("jobs")):
        with contextlib.suppress(NotFound):  # It was purged a moment ago.
            explanation = client.get(route("job", job["ID"], "why"), namespace=job["Namespace"])
            if not explanation["Settled"] or explanation.get("Warnings"):
                yield job["Namespace"], explanation


def _print_explanation(client: Client, explanation: Json, shown: Container[str] = ()) -> None:
    if explanation["Settled"]:
        say(f"{explanation['Headline']} Nothing is waiting.", "green")
    else:
        say(explanation["Headline"], "yellow")
    for line in reason_lines(explanation, shown):
        say_wrapped(f"  {line}")
    print_warnings(explanation)
    deployment = client.get(route("job", explanation["JobID"], "deployment")) or {}
    if action := deployment.get("AwaitedAction"):
        say(f"  To go on: {deployment_command(action, deployment)}")
