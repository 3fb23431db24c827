"""`roost job restart`. The server carries the restart out; this asks for it and watches."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command, Failure
from roost.cli.describe import is_active, task_states
from roost.cli.explanation import why_command
from roost.cli.lookup import complete_job, confirm_guess, find_job, pick
from roost.cli.output import Json, printable, say, short
from roost.cli.rollout import readings
from roost.model.hints import suggested
from roost.model.problem import counted, quoted


@click.command("restart", cls=Command)
@click.argument("job", shell_complete=complete_job)
@click.option("--group", metavar="GROUP", help="Only this group's allocations.")
@click.option("--task", metavar="TASK", help="Only this task. Default: all that are running.")
@flags.count(
    "--batch-size", default=1, show_default=True, help="How many allocations to restart at once."
)
@flags.duration(
    "--batch-wait",
    "batch_wait_ns",
    help="How long a batch must stay healthy. Default: the group's min_healthy_time.",
)
@click.option("--cancel", is_flag=True, help="End the job's restart after the batch in hand.")
@flags.detach
@flags.yes
@flags.namespace
def command(
    job: str,
    group: str | None,
    task: str | None,
    batch_size: int,
    batch_wait_ns: int | None,
    cancel: bool,
    detach: bool,
) -> None:
    """Restart the tasks of JOB where they are, a batch of allocations at a time.

    Each leaves traffic before it stops. A batch begins once the one before is healthy again and
    has stayed so. If it is not by the group's healthy_deadline, the rest are left alone.
    The server does this, so it goes on after Ctrl-C.

    \b
    Example:
      roost job restart --batch-size 2 --batch-wait 30s web
    """
    if cancel and (group or task or batch_wait_ns or batch_size != 1):
        raise Failure("--cancel takes no --group, --task, --batch-size or --batch-wait")
    client = Client()
    job_id = find_job(client, job)
    if cancel:
        client.put(route("job", job_id, "restart", "cancel"), {})
        say(f"The restart of job {quoted(job_id)} is cancelled. No further batch begins.")
        return
    group, task = _whole_names(client, job_id, group, task)
    confirm_guess(job, "restart", job_id)
    body = {"Group": group, "Task": task, "BatchSize": batch_size, "BatchWait": batch_wait_ns}
    if (count := restart(client, job_id, body, detach)) is not None:
        say(f"Job {quoted(job_id)} is restarted in {counted(count, 'allocation')}.", "green")


def restart(client: Client, job_id: str, body: Json, detach: bool = False) -> int | None:
    """Returns how many allocations were restarted, unless it does not wait."""
    restart_id = client.put(route("job", job_id, "restart"), body)["RestartID"]
    if detach:
        _say_it_goes_on(client, job_id)
        return None
    try:
        return _watch(client, job_id, restart_id)
    except KeyboardInterrupt:
        _say_it_goes_on(client, job_id)
        raise


def _whole_names(
    client: Client, job_id: str, group: str | None, task: str | None
) -> tuple[str | None, str | None]:
    """Either may have been typed in part."""
    if group is None and task is None:
        return None, None
    running = [
        (each["TaskGroup"], name)
        for each in client.get(route("job", job_id, "allocations")) or ()
        if each["DesiredStatus"] == "run" and is_active(each)
        for name, state in task_states(each).items()
        if state["State"] == "running"
    ]
    if group is not None:
        group = pick("running group", group, {owner for owner, _ in running})
    if task is not None:
        task = pick("running task", task, {t for owner, t in running if group in (None, owner)})
    return group, task


def _watch(client: Client, job_id: str, restart_id: str) -> int:
    """Returns how many allocations were restarted."""
    index, done, waits_for = 0, set[str](), ""

    def read() -> Json:
        nonlocal index
        listed, index = client.get_after(route("job", job_id, "restarts"), index, "5s")
        found: Json | None = next((each for each in listed if each["ID"] == restart_id), None)
        if found is None:
            raise Failure(f"the server no longer has this restart of job {quoted(job_id)}")
        return found

    for restart in filter(None, readings(read)):
        for each in restart["Allocations"]:
            if each["Stage"] == "done" and each["ID"] not in done:
                done.add(each["ID"])
                say(f"Allocation {short(each['ID'])} ({each['Name']}) is restarted.")
        status, reason = restart["Status"], printable(restart["StatusDescription"])
        if status == "successful":
            break
        if status != "running":
            raise Failure(reason if status == "failed" else f"the restart has ended: {reason}")
        if reason and reason != waits_for:
            say(f"Waiting: {reason}.")
        waits_for = reason
    return len(done)


def _say_it_goes_on(client: Client, job_id: str) -> None:
    why = why_command(job_id, client.namespace)
    cancel = suggested("job restart --cancel", client.namespace, job_id)
    say(f"The server is restarting the job. `{why}` says how far it is; `{cancel}` ends it.")
