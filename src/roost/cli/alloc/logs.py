"""`roost alloc logs`. A task's bytes are passed on as they are."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command, Failure
from roost.cli.lookup import complete_allocation, complete_job, find_allocation, find_job, pick
from roost.cli.task_logs import TaskLog
from roost.model.problem import quoted


def _complete(context: click.Context, param: click.Parameter, typed: str) -> list[str]:
    completer = complete_job if context.params.get("by_job") else complete_allocation
    return completer(context, param, typed)


@click.command("logs", cls=Command)
@click.argument("allocation", shell_complete=_complete)
@click.argument("task", required=False)
@click.option(
    "--job",
    "by_job",
    is_flag=True,
    help="ALLOCATION names a job: read its newest allocation, a running one if it has any.",
)
@click.option("--stderr/--stdout", help="Which stream to read. Default: stdout.")
@click.option("--follow", "-f", is_flag=True, help="Keep printing until the task ends.")
@click.option(
    "--tail", "-n", type=flags.whole_number, metavar="LINES", help="Start this far from the end."
)
@flags.namespace_without_n
def command(
    allocation: str, task: str | None, by_job: bool, stderr: bool, follow: bool, tail: int | None
) -> None:
    """Print the output of a task of ALLOCATION. TASK may be left out if there is only one.

    \b
    Examples:
      roost alloc logs 5f2c
      roost alloc logs --stderr --tail 20 5f2c proxy
      roost alloc logs --follow --job web
    """
    client = Client()
    find = _newest_of_job if by_job else find_allocation
    found = client.get(route("allocation", find(client, allocation)))
    group = next(each for each in found["Job"]["TaskGroups"] if each["Name"] == found["TaskGroup"])
    name = pick("task", task, [each["Name"] for each in group["Tasks"]])
    log = TaskLog(client, found["ID"], name, "stderr" if stderr else "stdout")
    end = None if tail is None else log.tail(tail)
    if end is not None and not follow:
        click.echo(end, nl=False)
        return
    for chunk in log.read(None if end is None else len(end), follow=follow):
        click.echo(chunk, nl=False)


def _newest_of_job(client: Client, typed: str) -> str:
    job_id = find_job(client, typed)
    allocations = client.get(route("job", job_id, "allocations"))
    if not allocations:
        raise Failure(f"job {quoted(job_id)} has no allocations")
    newest = max(allocations, key=lambda a: (a["ClientStatus"] == "running", a["CreateIndex"]))
    return str(newest["ID"])
