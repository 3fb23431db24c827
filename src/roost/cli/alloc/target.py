"""The allocation and task that a command is aimed at."""

import click

from roost.cli.client import Client, route
from roost.cli.command import Failure
from roost.cli.lookup import complete_allocation, complete_job, find_allocation, find_job, pick
from roost.model.problem import quoted

by_job = click.option(
    "--job",
    "by_job",
    is_flag=True,
    help="ALLOCATION names a job: take its newest allocation, a running one if it has any.",
)


def complete_target(context: click.Context, param: click.Parameter, typed: str) -> list[str]:
    completer = complete_job if context.params.get("by_job") else complete_allocation
    return completer(context, param, typed)


def find_target(client: Client, typed: str, by_job: bool) -> str:
    return _newest_of_job(client, typed) if by_job else find_allocation(client, typed)


def find_task(client: Client, allocation_id: str, typed: str | None) -> str:
    """Nothing need be typed if the allocation has only one."""
    found = client.get(route("allocation", allocation_id))
    group = next(each for each in found["Job"]["TaskGroups"] if each["Name"] == found["TaskGroup"])
    return pick("task", typed, [each["Name"] for each in group["Tasks"]])


def _newest_of_job(client: Client, typed: str) -> str:
    job_id = find_job(client, typed)
    allocations = client.get(route("job", job_id, "allocations"))
    if not allocations:
        raise Failure(f"job {quoted(job_id)} has no allocations")
    newest = max(allocations, key=lambda a: (a["ClientStatus"] == "running", a["CreateIndex"]))
    return str(newest["ID"])
