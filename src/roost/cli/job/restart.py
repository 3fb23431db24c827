"""`roost job restart`. It is this command that paces the restarts, so ending it ends them."""

import time

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command, Failure
from roost.cli.describe import by_slot, is_active, task_events, task_states
from roost.cli.lookup import complete_job, confirm_guess, find_job, pick
from roost.cli.output import Json, counted, say, short
from roost.model.problem import quoted
from roost.model.record import SECOND


@click.command("restart", cls=Command)
@click.argument("job", shell_complete=complete_job)
@click.option("--group", metavar="GROUP", help="Only this group's allocations.")
@click.option("--task", metavar="TASK", help="Only this task. Default: all that are running.")
@click.option(
    "--batch-size",
    type=flags.positive_number,
    default=1,
    show_default=True,
    metavar="N",
    help="How many allocations to restart at once.",
)
@click.option(
    "--batch-wait",
    "batch_wait_ns",
    type=flags.positive_duration,
    metavar="DURATION",
    help="How long to wait between batches.",
)
@flags.yes
@flags.namespace
def command(
    job: str,
    group: str | None,
    task: str | None,
    batch_size: int,
    batch_wait_ns: int | None,
    yes: bool,
) -> None:
    """Restart the tasks of JOB where they are, a batch of allocations at a time.

    A batch begins once the tasks of the one before have started again. If one does not, the
    rest are left alone.

    \b
    Example:
      roost job restart --batch-size 2 --batch-wait 30s web
    """
    client = Client()
    job_id = find_job(client, job)
    allocations, task = _chosen(client, job_id, group, task)
    if not yes:
        confirm_guess(job, "restart", job_id)
    for start in range(0, len(allocations), batch_size):
        if start and batch_wait_ns:
            time.sleep(batch_wait_ns / SECOND)
        batch = allocations[start : start + batch_size]
        before = [client.get(route("allocation", each["ID"])) for each in batch]
        for each in batch:
            path = route("client", "allocation", each["ID"], "restart")
            client.put(path, {"TaskName": task or ""})
        for each in before:
            _wait_for_start(client, each, [task] if task else _running_tasks(each))
    say(f"Job {quoted(job_id)} is restarted in {counted(len(allocations), 'allocation')}.", "green")


def _chosen(
    client: Client, job_id: str, group: str | None, task: str | None
) -> tuple[list[Json], str | None]:
    """The allocations to restart, and the task's whole name."""
    listed = client.get(route("job", job_id, "allocations")) or ()
    running = [each for each in listed if each["DesiredStatus"] == "run" and _running_tasks(each)]
    if not running:
        raise Failure(f"job {quoted(job_id)} has no running task")
    if group is not None:
        group = pick("running group", group, {each["TaskGroup"] for each in running})
        running = [each for each in running if each["TaskGroup"] == group]
    if task is not None:
        task = pick("running task", task, {t for each in running for t in _running_tasks(each)})
        running = [each for each in running if task in _running_tasks(each)]
    return sorted(running, key=by_slot), task


def _running_tasks(allocation: Json) -> list[str]:
    states = task_states(allocation) if is_active(allocation) else {}
    return [name for name, state in states.items() if state["State"] == "running"]


def _last_starts(allocation: Json) -> dict[str, int]:
    events = task_events(allocation)
    return {task: event["Time"] for task, event in events if event["Type"] == "Started"}


def _wait_for_start(client: Client, before: Json, tasks: list[str]) -> None:
    earlier = _last_starts(before)

    def awaited(now: Json) -> list[str]:
        starts = _last_starts(now)
        return [task for task in tasks if starts.get(task, 0) <= earlier.get(task, 0)]

    now = client.get_when(
        route("allocation", before["ID"]), lambda now: not (is_active(now) and awaited(now))
    )
    name = f"{short(now['ID'])} ({now['Name']})"
    if awaited(now) or now["ClientStatus"] == "failed":
        raise Failure(f"allocation {name} is {now['ClientStatus']}; no more are restarted")
    say(f"Allocation {name} is restarted.")
