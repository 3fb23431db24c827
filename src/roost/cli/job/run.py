"""`roost job run`."""

import threading

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.cluster import Cluster, find_cluster
from roost.cli.command import Command, Outcome
from roost.cli.job.launches import launch_sentence
from roost.cli.job.source import FILE, ReviewedJob, read_job, variable_flags
from roost.cli.output import print_json, say
from roost.cli.rollout.follow import follow
from roost.model.problem import quoted


@click.command("run", cls=Command)
@click.argument("file", type=FILE)
@variable_flags
@click.option(
    "--check-index",
    type=flags.whole_number,
    metavar="INDEX",
    help="Submit only if the job is still at this index, from `job plan`. 0 means a new job.",
)
@flags.detach
@click.option("--output", is_flag=True, help="Only print the job in the API's JSON, as written.")
@flags.as_json
@flags.namespace
def command(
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
