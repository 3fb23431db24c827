"""`roost why`. It exits with 0 whenever it has an answer, good or bad."""

import contextlib
from collections.abc import Container, Iterator

import click

from roost.cli import flags
from roost.cli.client import Client, NotFound, route
from roost.cli.command import Command
from roost.cli.describe import deployment_command
from roost.cli.explanation import print_warnings, reason_lines
from roost.cli.lookup import check_one_namespace, complete_job, find_job
from roost.cli.output import Json, print_json, say, say_wrapped
from roost.model.problem import quoted


@click.command("why", cls=Command)
@click.argument("job", required=False, shell_complete=complete_job)
@flags.as_json
@flags.namespace
def command(job: str | None, as_json: bool) -> None:
    """Say why any of JOB is not running, and what would let it.

    Without JOB, do so for every job that is not as it should be. A slot is a replica's place in
    its group: the number in an allocation's name. JOB may also be a stack that is being removed.

    \b
    Examples:
      roost why
      roost why web
      roost why --json web | jq .Settled
    """
    client = Client()
    if job is not None:
        _explain_one(client, job, as_json)
        return
    unsettled = list(_unsettled(client))
    removals = list(_removals(client, client.get(route("stacks"))))
    if as_json:
        print_json([explanation for _, explanation in unsettled] + removals)
        return
    if not (unsettled or removals):
        say("No job is waiting for anything.", "green")
    for number, (namespace, explanation) in enumerate(unsettled):
        if number:
            say()
        shown = {each["JobID"] for space, each in unsettled if space == namespace}
        _print_explanation(Client(namespace=namespace), explanation, shown)
    for number, removal in enumerate(removals, len(unsettled)):
        if number:
            say()
        _print_removal(removal)


def _explain_one(client: Client, typed: str, as_json: bool) -> None:
    """A job's whole name outranks a stack's, and that outranks the start of a job's."""
    check_one_namespace(client, "job")
    stacks = client.get(route("stacks"))
    removal = next(_removals(client, [each for each in stacks if each["Name"] == typed]), None)
    if removal and not any(job["ID"] == typed for job in client.get(route("jobs"), prefix=typed)):
        (print_json if as_json else _print_removal)(removal)
        return
    job_id = find_job(client, typed)
    explanation = client.get(route("job", job_id, "why"))
    if as_json:
        print_json(explanation)
        return
    _print_explanation(client, explanation)
    owners = [each for each in stacks if any(s["JobID"] == job_id for s in each["Services"])]
    for removal in _removals(client, owners):
        say()
        _print_removal(removal)


def _removals(client: Client, stacks: list[Json]) -> Iterator[Json]:
    """An explanation, shaped like a job's, for each of these that is being removed."""
    for listed in (each for each in stacks if each["State"] == "removing"):
        try:
            stack = client.get(route("stack", listed["Name"]), namespace=listed["Namespace"])
        except NotFound:  # It was removed a moment ago.
            continue
        bugs = [f"The server met a bug: {stack['Error']}"] if stack["Error"] else []
        subject = {"Group": "", "Slots": [], "Nodes": [], "About": ""}
        if texts := bugs + stack["WaitsFor"]:
            yield {
                "JobID": "",
                "Stack": stack["Name"],
                "Headline": f"Stack {quoted(stack['Name'])} is being removed.",
                "Settled": False,
                "Reasons": [{"Text": text} | subject for text in texts],
            }


def _print_removal(removal: Json) -> None:
    say(removal["Headline"], "yellow")
    for reason in removal["Reasons"]:
        say_wrapped(f"  {reason['Text']}")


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
