"""`roost job plan`. Its exit statuses are those of `nomad job plan`."""

from typing import TYPE_CHECKING

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.describe import placement_failures
from roost.cli.job.diff import diff_lines
from roost.cli.job.launches import launch_sentence
from roost.cli.job.source import FILE, read_job, variable_flags
from roost.cli.output import Json, print_json, say, short
from roost.model.hints import suggested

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


@click.command("plan", cls=Command, error_status=255)
@click.argument("file", type=FILE)
@variable_flags
@flags.as_json
@flags.namespace
def command(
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
