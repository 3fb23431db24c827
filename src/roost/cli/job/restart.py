"""`roost job restart`. It is this command that paces the restarts, so ending it ends them."""

import time

import click
import msgspec

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command, Failure
from roost.cli.describe import by_slot, is_active, task_events, task_states
from roost.cli.lookup import complete_job, confirm_guess, find_job, pick
from roost.cli.output import Json, counted, say, short
from roost.model.duration import format_duration
from roost.model.job import UpdateStrategy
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
    help="How long a batch must stay healthy. Default: the group's min_healthy_time.",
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

    Each leaves traffic before it stops. A batch begins once the one before is healthy again and
    has stayed so. If it is not by the group's healthy_deadline, the rest are left alone.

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
        batch = allocations[start : start + batch_size]
        before = [client.get(route("allocation", each["ID"])) for each in batch]
        for each in batch:
            path = route("client", "allocation", each["ID"], "restart")
            client.put(path, {"TaskName": task or ""})
        restarted = [_wait_for_health(client, each, task) for each in before]
        if allocations[start + batch_size :]:
            _watch(client, restarted, batch_wait_ns)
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
    # Those that serve nothing go first, so that the others carry the traffic meanwhile.
    return sorted(running, key=lambda each: (each["Ready"], by_slot(each))), task


def _running_tasks(allocation: Json) -> list[str]:
    states = task_states(allocation) if is_active(allocation) else {}
    return [name for name, state in states.items() if state["State"] == "running"]


def _last_starts(allocation: Json) -> dict[str, int]:
    events = task_events(allocation)
    return {task: event["Time"] for task, event in events if event["Type"] == "Started"}


def _restarts(allocation: Json) -> int:
    return sum(state["Restarts"] for state in task_states(allocation).values())


def _wait_for_health(client: Client, before: Json, task: str | None) -> Json:
    earlier, tasks = _last_starts(before), [task] if task else _running_tasks(before)
    deadline_ns = _update_of(before).healthy_deadline_ns
    until_ns = time.monotonic_ns() + deadline_ns

    def is_back(now: Json) -> bool:
        nonlocal until_ns
        starts = _last_starts(now)
        if any(starts.get(each, 0) <= earlier.get(each, 0) for each in tasks):
            until_ns = time.monotonic_ns() + deadline_ns  # A slow stop is not counted.
            return False
        return _is_sound(now)

    now: Json = client.get_when(
        route("allocation", before["ID"]),
        lambda now: is_back(now) or not is_active(now) or time.monotonic_ns() > until_ns,
    )
    if not is_back(now):
        late = f"not healthy after {format_duration(deadline_ns)}"
        raise _left_alone(now, f"is {late if is_active(now) else now['ClientStatus']}")
    say(f"Allocation {_name(now)} is restarted.")
    return now


def _watch(client: Client, restarted: list[Json], wait_ns: int | None) -> None:
    time.sleep((wait_ns or max(_update_of(a).min_healthy_time_ns for a in restarted)) / SECOND)
    for each in restarted:
        now = client.get(route("allocation", each["ID"]))
        if not _is_sound(now) or _restarts(each) != _restarts(now):
            raise _left_alone(now, "did not stay healthy")


def _is_sound(allocation: Json) -> bool:
    has_finished = (allocation["DesiredStatus"], allocation["ClientStatus"]) == ("run", "complete")
    return bool(allocation["Ready"]) or has_finished


def _update_of(allocation: Json) -> UpdateStrategy:
    groups = {each["Name"]: each for each in allocation["Job"]["TaskGroups"]}
    return msgspec.convert(groups[allocation["TaskGroup"]]["Update"] or {}, UpdateStrategy)


def _name(allocation: Json) -> str:
    return f"{short(allocation['ID'])} ({allocation['Name']})"


def _left_alone(allocation: Json, why: str) -> Failure:
    return Failure(f"allocation {_name(allocation)} {why}; no more are restarted")
