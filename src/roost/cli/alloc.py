"""`roost alloc`. The bytes of logs and files are passed on as they are."""

import json
from itertools import chain

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Failure, Group, Outcome, WithWords
from roost.cli.describe import (
    allocation_rows,
    allocation_status,
    health_text,
    ingress_labels,
    is_active,
    port_addresses,
    task_states,
)
from roost.cli.explanation import why_command
from roost.cli.lookup import complete_allocation, complete_job, find_allocation, find_job, pick
from roost.cli.output import (
    Json,
    clock_time,
    moment,
    print_fields,
    print_heading,
    print_json,
    print_section,
    print_table,
    say,
    short,
    time_and_age,
    warn,
)
from roost.cli.task_logs import TaskLog, as_they_come, whole_lines
from roost.model.problem import quoted

_TAIL_BYTES = 2**16

_tail = flags.number("--tail", "-n", metavar="LINES", help="Start this far from the end.")
_by_job = click.option(
    "--job",
    "by_job",
    is_flag=True,
    help="ALLOCATION names a job: take its newest allocation, a running one if it has any.",
)


def _complete_target(context: click.Context, param: click.Parameter, typed: str) -> list[str]:
    completer = complete_job if context.params.get("by_job") else complete_allocation
    return completer(context, param, typed)


@click.group("alloc", cls=Group)
def alloc() -> None:
    """Inspect allocations, read their logs and files, enter, restart or replace one.

    An allocation is one copy of a group on one node. The start of its id is enough to name it.

    \b
    Examples:
      roost alloc status 5f2c
      roost alloc logs --follow --job web
    """


@alloc.command("status", short_help="List the allocations, or show one with its tasks' events.")
@click.argument("allocation", required=False, shell_complete=complete_allocation)
@flags.as_json
@flags.namespace
def status(allocation: str | None, as_json: bool) -> None:
    """List the allocations, or show ALLOCATION with its addresses, checks and tasks' events.

    \b
    Examples:
      roost alloc status
      roost alloc status 5f2c
    """
    client = Client()
    if allocation is None:
        (print_json if as_json else _print_allocations)(client.get(route("allocations")))
        return
    found = client.get(route("allocation", find_allocation(client, allocation)))
    found["Checks"] = _checks(client, found)
    (print_json if as_json else _print_allocation)(found)


def _checks(client: Client, allocation: Json) -> list[Json]:
    """Only its node knows them, and the rest is worth showing without."""
    group = _group_of(allocation)
    services = [s for owner in (group, *group["Tasks"]) for s in owner.get("Services") or ()]
    # Whether an image brings a check of its own, only the node knows too.
    has_image = any(task["Driver"] in ("docker", "podman") for task in group["Tasks"])
    has_checks = has_image or any(service.get("Checks") for service in services)
    if allocation["ClientStatus"] != "running" or not has_checks:
        return []
    try:
        results = client.get(route("client", "allocation", allocation["ID"], "checks")) or {}
    except Failure as error:
        warn(f"its checks cannot be read: {error.message}")
        return []
    return sorted(results.values(), key=lambda check: (check["Service"], check["Check"]))


def _print_allocations(allocations: list[Json]) -> None:
    if not allocations:
        say("There are no allocations.")
    print_table(allocation_rows(allocations))


def _print_allocation(allocation: Json) -> None:
    print_fields(
        {
            "ID": allocation["ID"],
            "Name": allocation["Name"],
            "Job": f"{allocation['JobID']}, version {allocation['Job']['Version']}",
            "Node": f"{allocation['NodeName']} ({short(allocation['NodeID'])})",
            "Status": allocation_status(allocation),
            "Reason": allocation["DesiredDescription"] or _pending_reason(allocation),
            "Health": health_text(allocation),
            "Evicted by": short(allocation.get("PreemptedByAllocation") or ""),
            "Evicted": ", ".join(map(short, allocation.get("PreemptedAllocations") or ())),
            "Replaces": short(allocation.get("PreviousAllocation") or ""),
            "Replaced by": short(allocation.get("NextAllocation") or ""),
            "Created": time_and_age(allocation["CreateTime"]),
        }
    )
    _print_addresses(allocation)
    print_section("Checks", list(map(_check_row, allocation["Checks"])))
    resources = (allocation.get("AllocatedResources") or {}).get("Tasks") or {}
    for name, state in task_states(allocation).items():
        _print_task(name, state, resources.get(name))


def _check_row(check: Json) -> Json:
    row = {name: check[name] for name in ("Service", "Check", "Status", "Output")}
    return row | {"Service": check["Service"] or f"(task {check['Task']})"}


def _print_addresses(allocation: Json) -> None:
    attachments = (allocation.get("NetworkStatus") or {}).get("Attachments") or ()
    print_section("Networks", [a | {"Services": ", ".join(a["Services"])} for a in attachments])
    addresses = port_addresses(allocation)
    for label in ingress_labels(allocation):
        addresses[label] += " (and on every other node)"
    print_section("Ports", addresses)


def _pending_reason(allocation: Json) -> str:
    is_pending = allocation["ClientStatus"] in ("pending", "unknown")
    return allocation["ClientDescription"] if is_pending else ""


def _print_task(name: str, state: Json, resources: Json | None) -> None:
    print_heading(f"Task {quoted(name)}")
    print_fields(
        {
            "State": "failed" if state["Failed"] else state["State"],
            "Restarts": state["Restarts"],
            "CPU": resources and f"{resources['Cpu']['CpuShares']} MHz",
            "Memory": resources and f"{resources['Memory']['MemoryMB']} MB",
        }
    )
    say()
    print_table(
        [
            {
                "Time": clock_time(event["Time"]),
                "Event": event["Type"],
                "Message": event["DisplayMessage"],
            }
            for event in state.get("Events") or ()
        ]
    )


@alloc.command("logs", short_help="Print or follow a task's output.")
@click.argument("allocation", shell_complete=_complete_target)
@click.argument("task", required=False)
@_by_job
@click.option("--stdout", is_flag=True, help="Read stdout, which is the default.")
@click.option("--stderr", is_flag=True, help="Read stderr, or with --stdout both.")
@click.option("--follow", "-f", is_flag=True, help="Keep printing until the task ends.")
@_tail
@flags.namespace_without_n
def logs(
    allocation: str,
    task: str | None,
    by_job: bool,
    stdout: bool,
    stderr: bool,
    follow: bool,
    tail: int | None,
) -> None:
    """Print the output of a task of ALLOCATION. TASK may be left out if there is only one.

    \b
    Examples:
      roost alloc logs 5f2c
      roost alloc logs --stderr --tail 20 5f2c proxy
      roost alloc logs --follow --job web
    """
    client = Client()
    allocation_id = _find_target(client, allocation, by_job)
    name = _find_task(client, allocation_id, task)
    first = TaskLog(client, allocation_id, name, "stderr" if stderr and not stdout else "stdout")
    chunks = first.chunks(follow, tail)
    if stdout and stderr:
        second = TaskLog(Client(), allocation_id, name, "stderr").chunks(follow, tail)
        both = whole_lines(chunks), whole_lines(second)
        chunks = as_they_come(*both) if follow else chain(*both)
    for chunk in chunks:
        click.echo(chunk, nl=False)


@alloc.command(
    "exec",
    short_help="Run a command inside a running task.",
    cls=WithWords,
    context_settings={"allow_interspersed_args": False},
)
@click.argument("allocation", shell_complete=_complete_target)
@click.argument("words", metavar="COMMAND...", nargs=-1, required=True)
@click.option("--task", metavar="NAME", help="The task to enter, if there are several.")
@_by_job
@flags.entering
@flags.namespace
def execute(
    allocation: str,
    words: tuple[str, ...],
    task: str | None,
    by_job: bool,
    user: str | None,
    tty: bool | None,
    stdin: bool,
) -> None:
    """Run COMMAND inside a running task of ALLOCATION, and exit as it does.

    Flags go before ALLOCATION. On a terminal, ~. at the start of a line hangs up.

    \b
    Examples:
      roost alloc exec 5f2c /bin/sh
      roost alloc exec --task db --job shop psql < fix.sql
    """
    from roost.cli.task_exec import run_interactively

    argv = words[1:] if words[0] == "--" else words
    client = Client()
    found = _find_target(client, allocation, by_job)
    query = {
        "task": _find_task(client, found, task),
        "command": json.dumps(argv),
        "user": user or "",
    }
    path = route("client", "allocation", found, "exec")
    raise click.exceptions.Exit(run_interactively(client, path, query, tty, stdin))


@alloc.command("fs", short_help="List or print an allocation's files.")
@click.argument("allocation", shell_complete=_complete_target)
@click.argument("path", default="/")
@_by_job
@click.option("--stat", is_flag=True, help="Describe PATH, and do not list or print it.")
@click.option("--follow", "-f", is_flag=True, help="Keep printing until the file is deleted.")
@_tail
@flags.as_json
@flags.namespace_without_n
def fs(
    allocation: str,
    path: str,
    by_job: bool,
    stat: bool,
    follow: bool,
    tail: int | None,
    as_json: bool,
) -> None:
    """List a folder of ALLOCATION, or print a file. PATH starts at the allocation's own folder.

    \b
    Examples:
      roost alloc fs 5f2c
      roost alloc fs 5f2c web/local/nginx.conf
      roost alloc fs --follow --tail 20 --job web alloc/data/access.log
    """
    client = Client()
    found = _find_target(client, allocation, by_job)
    file = client.get(route("client", "fs", "stat", found), path=path)
    if stat or file["IsDir"]:
        if follow or tail is not None:
            raise Failure("--follow and --tail are for printing a file")
        files = [file] if stat else client.get(route("client", "fs", "ls", found), path=path)
        if as_json:
            print_json(file if stat else files)
        else:
            print_table([_file_row(each) for each in files])
        return
    if as_json:
        raise Failure(f"{quoted(path)} is a file; --json is for a folder, or with --stat")
    offset = 0 if tail is None else _start_of_tail(client, found, path, file["Size"], tail)
    stream = route("client", "fs", "stream", found)
    for chunk in client.stream(stream, path=path, offset=offset, follow=follow, plain=True):
        click.echo(chunk, nl=False)


def _file_row(file: Json) -> Json:
    return {
        "Mode": file["FileMode"],
        "Bytes": file["Size"],
        "Modified": clock_time(moment(file["ModTime"])) if file["ModTime"] else "",
        "Name": file["Name"] + ("/" if file["IsDir"] else ""),
    }


def _start_of_tail(client: Client, allocation_id: str, path: str, size: int, lines: int) -> int:
    """Where the last `lines` lines begin. It reads backwards, a block at a time."""
    if not lines:
        return size
    read_at = route("client", "fs", "readat", allocation_id)
    for end in range(size - 1, 0, -_TAIL_BYTES):  # The very last line break begins no line.
        start = max(0, end - _TAIL_BYTES)
        block = b"".join(client.stream(read_at, path=path, offset=start, limit=end - start))
        pieces = block.rsplit(b"\n", lines)
        if len(pieces) > lines:
            return start + len(pieces[0]) + 1
        lines -= len(pieces) - 1
    return 0


@alloc.command("signal", short_help="Send a signal to an allocation's tasks.")
@click.argument("allocation", shell_complete=complete_allocation)
@click.option("--signal", "-s", required=True, metavar="NAME", help="What to send.")
@click.option("--task", metavar="NAME", help="Signal this task alone. Default: each that runs.")
@flags.namespace
def send_signal(allocation: str, signal: str, task: str | None) -> None:
    """Send a signal to the main process of ALLOCATION's tasks.

    \b
    Example:
      roost alloc signal -s SIGHUP --task proxy 5f2c
    """
    client = Client()
    found = find_allocation(client, allocation)
    name = "" if task is None else _find_task(client, found, task)
    client.put(route("client", "allocation", found, "signal"), {"Signal": signal, "Task": name})
    whom = f"the task {quoted(name)}" if name else "the running tasks"
    say(f"Sent {signal.upper()} to {whom} of allocation {short(found)}.")


@alloc.command("restart", short_help="Restart an allocation's tasks in place.")
@click.argument("allocation", shell_complete=complete_allocation)
@click.option("--task", metavar="NAME", help="Restart this task alone. Default: each that runs.")
@click.option("--all-tasks", is_flag=True, help="Run even the tasks that have ended again.")
@flags.namespace
def restart(allocation: str, task: str | None, all_tasks: bool) -> None:
    """Restart ALLOCATION's tasks in place. It keeps its node, its ports and its files.

    It leaves traffic first, and runs on for its shutdown_delay.

    \b
    Examples:
      roost alloc restart 5f2c
      roost alloc restart --task proxy 5f2c
    """
    if all_tasks and task is not None:
        raise click.UsageError("give either --task or --all-tasks, not both")
    client = Client()
    found = find_allocation(client, allocation)
    name = "" if task is None else _find_task(client, found, task)
    body = {"TaskName": name, "AllTasks": all_tasks}
    client.put(route("client", "allocation", found, "restart"), body)
    whom = f"the task {quoted(name)}" if name else "all tasks" if all_tasks else "the running tasks"
    say(f"Restarting {whom} of allocation {short(found)}.")


@alloc.command("stop", short_help="Stop an allocation, so that another takes its place.")
@click.argument("allocation", shell_complete=complete_allocation)
@click.option("--no-shutdown-delay", is_flag=True, help="Skip the job's shutdown_delay.")
@flags.detach
@flags.namespace
def stop(allocation: str, no_shutdown_delay: bool, detach: bool) -> None:
    """Stop ALLOCATION, and wait until it has ended and its successor has started.

    \b
    Exit status:
      0  the successor has started, or the job wants none
      1  the successor failed to start
      2  the successor has no place yet

    \b
    Example:
      roost alloc stop 5f2c
    """
    client = Client()
    path = route("allocation", find_allocation(client, allocation))
    old = client.get(path)
    name = f"Allocation {short(old['ID'])} ({old['Name']})"
    if old["DesiredStatus"] != "run":
        say(f"{name} was told to stop before, since {old['DesiredDescription']}.")
        return
    receipt = client.put(f"{path}/stop", {}, no_shutdown_delay=no_shutdown_delay)
    say(f"{name} is told to stop.")
    if not detach:
        client.get_when(route("evaluation", receipt["EvalID"]), lambda e: e["Status"] != "pending")
        old = client.get_when(path, lambda now: not is_active(now))
        raise click.exceptions.Exit(_follow_successor(client, old))


def _follow_successor(client: Client, old: Json) -> Outcome:
    why = f"`{why_command(old['JobID'], old['Namespace'])}` says why."
    if not old["NextAllocation"]:
        if client.get(route("job", old["JobID"], "why"), namespace=old["Namespace"])["Settled"]:
            say("It has ended, and needs no successor.", "green")
            return Outcome.SUCCEEDED
        say(f"It has ended, and has no successor yet. {why}", "yellow", err=True)
        return Outcome.UNPLACED
    path = route("allocation", old["NextAllocation"])
    new = client.get_when(path, lambda now: now["ClientStatus"] != "pending")
    place = f"Its successor {short(new['ID'])}, on node {quoted(new['NodeName'])},"
    if new["ClientStatus"] in ("running", "complete"):
        say(f"{place} is {new['ClientStatus']}.", "green")
        return Outcome.SUCCEEDED
    say(f"{place} is {new['ClientStatus']}. {why}", "red", err=True)
    return Outcome.FAILED


def _find_target(client: Client, typed: str, by_job: bool) -> str:
    return _newest_of_job(client, typed) if by_job else find_allocation(client, typed)


def _newest_of_job(client: Client, typed: str) -> str:
    job_id = find_job(client, typed)
    allocations = client.get(route("job", job_id, "allocations"))
    if not allocations:
        raise Failure(f"job {quoted(job_id)} has no allocations")
    newest = max(allocations, key=lambda a: (a["ClientStatus"] == "running", a["CreateIndex"]))
    return str(newest["ID"])


def _find_task(client: Client, allocation_id: str, typed: str | None) -> str:
    """Nothing need be typed if the allocation has only one."""
    group = _group_of(client.get(route("allocation", allocation_id)))
    return pick("task", typed, [each["Name"] for each in group["Tasks"]])


def _group_of(allocation: Json) -> Json:
    groups: list[Json] = allocation["Job"]["TaskGroups"]
    return next(each for each in groups if each["Name"] == allocation["TaskGroup"])
