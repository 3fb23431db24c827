"""`roost job run`, `plan` and `validate`, which take a job file."""

import threading
from typing import TYPE_CHECKING

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.cluster import Cluster, find_cluster
from roost.cli.command import Command, Outcome
from roost.cli.describe import launch_sentence, placement_failures
from roost.cli.diff import diff_lines
from roost.cli.job.source import FILE, BadJob, ReviewedJob, read_job, variable_flags
from roost.cli.output import Json, print_json, problems_as_json, say, short
from roost.cli.rollout import follow
from roost.model.hints import suggested
from roost.model.problem import quoted

if TYPE_CHECKING:
    from roost.model.job import Job

_CHANGES = {
    "Place": "start",
    "Canary": "start as canaries",
    "DestructiveUpdate": "replace",
    "Migrate": "move",
    "Stop": "stop",
    "Preemptions": "evict",
}


@click.command("run", cls=Command)
@click.argument("file", type=FILE)
@variable_flags
@flags.number(
    "--check-index",
    metavar="INDEX",
    help="Submit only if the job is still at this index, from `job plan`. 0 means a new job.",
)
@flags.detach
@click.option("--output", is_flag=True, help="Only print the job in the API's JSON, as written.")
@flags.as_json
@flags.namespace
def run(
    file: str,
    variables: tuple[tuple[str, str], ...],
    variable_files: tuple[str, ...],
    check_index: int | None,
    detach: bool,
    output: bool,
    as_json: bool,
) -> None:
    """Submit the job in FILE ("-" for standard input), and follow it until it runs.

    Ctrl-C ends the watching, and leaves the job alone. A periodic or parameterized job starts
    nothing now, so there is nothing to follow.

    \b
    Exit status:
      0  it is deployed, or runs, or as a batch job is complete
      1  it failed, was refused, or was overtaken by a newer version
      2  it is registered, but some of it has no place to run, or is on a silent node
      3  its deployment waits for an operator

    \b
    Examples:
      roost job run web.nomad.hcl
      roost job run --var replicas=5 --var-file prod.hcl web.nomad.hcl
      roost job run --output web.nomad.hcl > web.json
    """
    source = read_job(file, variables, variable_files)
    if output:
        print_json({"Job": source.file.document})
        return
    job = source.review()
    outcome = run_job(find_cluster(), job, check_index=check_index, detach=detach, as_json=as_json)
    raise click.exceptions.Exit(outcome)


def run_job(
    cluster: Cluster,
    job: ReviewedJob,
    *,
    check_index: int | None = None,
    detach: bool = False,
    as_json: bool = False,
    abandon: threading.Event | None = None,
) -> Outcome:
    client = Client(cluster, namespace=job.spec.namespace)
    request = job.registration()
    if check_index is not None:
        request |= {"EnforceIndex": True, "JobModifyIndex": check_index}
    receipt = client.put(route("jobs"), request)
    job.print_warnings(receipt.get("Warnings"))
    say(
        f"Job {quoted(job.spec.id)} is registered, at index {receipt['JobModifyIndex']}.",
        err=as_json,
    )
    if job.spec.is_parent:
        say(launch_sentence(job.spec), err=as_json)
    return follow(client, job.spec.id, receipt, detach=detach, as_json=as_json, abandon=abandon)


@click.command("plan", cls=Command, error_status=255)  # As `nomad job plan` exits.
@click.argument("file", type=FILE)
@variable_flags
@flags.as_json
@flags.namespace
def plan(
    file: str,
    variables: tuple[tuple[str, str], ...],
    variable_files: tuple[str, ...],
    as_json: bool,
) -> None:
    """Show what running the job in FILE ("-" for standard input) would change.

    \b
    Exit status:
      0    no allocation would start or stop
      1    some would
      255  there is no plan, because of an error

    \b
    Example:
      roost job plan --var replicas=5 web.nomad.hcl
    """
    job = read_job(file, variables, variable_files).review()
    request = {"Job": job.document, "Diff": True}
    plan = Client(namespace=job.spec.namespace).put(route("job", job.spec.id, "plan"), request)
    job.print_warnings(plan.get("Warnings"))
    groups = _group_updates(plan)
    counts = {verb: sum(group[kind] for group in groups) for kind, verb in _CHANGES.items()}
    changes = [f"{count} to {verb}" for verb, count in counts.items() if count]
    if as_json:
        print_json(plan)
    else:
        _print_plan(plan, changes, job.spec)
        words = ["--check-index", str(plan["JobModifyIndex"])]
        words += [word for name, value in variables for word in ("--var", f"{name}={value}")]
        words += [word for name in variable_files for word in ("--var-file", name)]
        say("To run this, unless someone changes the job first:")
        say(f"  {suggested('job run', job.spec.namespace, *words, file)}")
    raise click.exceptions.Exit(1 if changes else 0)


def _group_updates(plan: Json) -> list[Json]:
    return list(((plan.get("Annotations") or {}).get("DesiredTGUpdates") or {}).values())


def _print_plan(plan: Json, changes: list[str], job: "Job") -> None:
    for line in diff_lines(plan["Diff"]):
        say(line.text, line.colour)
    say()
    if job.is_parent:
        say(launch_sentence(job))
    subject = "Allocations of each run" if job.is_parent else "Allocations"
    say(f"{subject}: {', '.join(changes)}." if changes else "No allocation would start or stop.")
    if any(g["Ignore"] and (g["DestructiveUpdate"] or g["Canary"]) for g in _group_updates(plan)):
        say("That is the first step of a rolling update, which goes on as new ones prove healthy.")
    for victim in (plan.get("Annotations") or {}).get("PreemptedAllocs") or ():
        which = victim["ID"] and f"{victim['Name']} ({short(victim['ID'])})"
        say(f"It would evict {which or 'an allocation of another namespace'}.", "yellow")
    for failure in placement_failures(plan.get("FailedTGAllocs") or {}, job.on_every_node):
        say(failure, "yellow")
    say()


@click.command("validate", cls=Command)
@click.argument("file", type=FILE)
@variable_flags
@flags.as_json
def validate(
    file: str,
    variables: tuple[tuple[str, str], ...],
    variable_files: tuple[str, ...],
    as_json: bool,
) -> None:
    """Check the job in FILE ("-" for standard input). It needs no server.

    Exits with 0 if the job is valid, whatever its warnings, and with 1 if it is not.

    \b
    Example:
      roost job validate --var replicas=5 web.nomad.hcl
    """
    try:
        job = read_job(file, variables, variable_files).review()
    except BadJob as bad:
        if not as_json:
            raise
        print_json({"Valid": False, "Errors": problems_as_json(bad.problems), "Warnings": []})
        raise click.exceptions.Exit(1) from None
    if as_json:
        print_json({"Valid": True, "Errors": [], "Warnings": problems_as_json(job.warnings)})
    else:
        job.print_warnings()
        say(f"Job {quoted(job.spec.id)} is valid.", "green")
