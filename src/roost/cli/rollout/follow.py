"""Shows a rollout until it is over, then how it ended: addresses, or what went wrong."""

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterator

from roost.cli.client import Client, NotFound, Unreachable, route
from roost.cli.command import Failure
from roost.cli.describe import (
    event_text,
    ingress_labels,
    lacks_a_place,
    port_addresses,
    task_events,
)
from roost.cli.explanation import reason_lines, why_command
from roost.cli.output import Json, print_json, print_table, say, say_wrapped, short, warn
from roost.cli.rollout.lines import News, is_mishap
from roost.cli.rollout.snapshot import Snapshot
from roost.cli.rollout.verdict import Outcome, Verdict, judge
from roost.cli.rollout.watch import Watch
from roost.cli.task_logs import TaskLog
from roost.model.problem import quoted

_MOST_ADDRESSED = 10
_LAST_EVENTS = 3  # Enough for the exit, the giving up, and the verdict on health.
_STDERR_LINES = 10
_COLOURS = {Outcome.SUCCEEDED: "green", Outcome.FAILED: "red"}


def follow(
    client: Client,
    job_id: str,
    receipt: Json,
    *,
    detach: bool = False,
    as_json: bool = False,
    abandon: threading.Event | None = None,
    past_failure: bool = False,
) -> Outcome:
    """Follow the change that the server acknowledged with `receipt`, until `abandon` is set."""
    # Periodic and parameterized jobs start nothing when they are registered.
    if detach or not receipt.get("EvalID"):
        if as_json:
            print_json(receipt)
        return Outcome.SUCCEEDED
    with _display(as_json) as draw:
        ending = _wait(
            Watch(client, job_id, receipt, past_failure), draw, abandon or threading.Event()
        )
    if ending is None:
        return Outcome.FAILED
    _report(client, *ending, as_json)
    return ending[1].outcome


def _display(as_json: bool) -> contextlib.AbstractContextManager[Callable[[Snapshot], None]]:
    if not as_json and sys.stdout and sys.stdout.isatty() and os.environ.get("TERM") != "dumb":
        from roost.cli.rollout.live import live_display

        return live_display()
    news = News()

    def draw(snapshot: Snapshot) -> None:
        for line in news.lines(snapshot):
            say(line, err=as_json)

    return contextlib.nullcontext(draw)


def _wait(
    watch: Watch, draw: Callable[[Snapshot], None], abandon: threading.Event
) -> tuple[Snapshot, Verdict] | None:
    suspected = None
    was_reachable = True
    for seen in watch:
        if abandon.is_set():
            break
        if isinstance(seen, Unreachable) and was_reachable:
            warn("the server does not answer; trying again")
        was_reachable = not isinstance(seen, Unreachable)
        if isinstance(seen, Snapshot):
            draw(seen)
            verdict = judge(seen)
            # A snapshot is several requests, and may be torn. Bad news must be seen twice.
            if verdict and verdict.outcome in (Outcome.SUCCEEDED, suspected):
                return seen, verdict
            suspected = verdict.outcome if verdict else None
    return None


def _report(client: Client, snapshot: Snapshot, verdict: Verdict, as_json: bool) -> None:
    succeeded = verdict.outcome is Outcome.SUCCEEDED
    details = list(_failing_task(client, snapshot)) if verdict.blames_tasks else []
    reasons = [] if succeeded else list(_reasons(client, snapshot, verdict))
    running = [a for a in snapshot.current if succeeded and a["ClientStatus"] == "running"]
    addresses = list(_addresses(client, running if as_json else running[:_MOST_ADDRESSED]))
    if as_json:
        print_json(
            {
                "JobID": snapshot.submitted["ID"],
                "Version": snapshot.submitted["Version"],
                "Outcome": verdict.outcome.name.lower(),
                "Message": "\n".join([verdict.sentence, *details, *reasons]),
                "Addresses": addresses,
            }
        )
        return
    say(verdict.sentence, _COLOURS.get(verdict.outcome, "yellow"), err=not succeeded)
    for line in details:
        say(line, err=True)
    for line in reasons:
        say_wrapped(line, err=True)
    if addresses:
        say()
        print_table([row | {"ID": short(row["ID"])} for row in addresses])
        if len(running) > _MOST_ADDRESSED and any(row["ID"] for row in addresses):
            say(f"The addresses of {len(running) - _MOST_ADDRESSED} more are not shown.")


def _reasons(client: Client, snapshot: Snapshot, verdict: Verdict) -> Iterator[str]:
    """What is left waiting. It is spelled out where a place is lacking, and else pointed to."""
    job_id = snapshot.submitted["ID"]
    try:
        explanation = client.get(route("job", job_id, "why"))
    except NotFound:
        return
    if explanation["Settled"] or verdict.outcome is Outcome.HELD:
        return
    if verdict.outcome is Outcome.UNPLACED or lacks_a_place(snapshot.evaluations):
        yield from reason_lines(explanation)
    yield f"`{why_command(job_id, client.namespace)}` tells how it stands, at any time."


def _addresses(client: Client, allocations: list[Json]) -> Iterator[Json]:
    """An ingress port is its whole group's, so it comes once, and without an allocation."""
    seen, told_in_full = set(), set()
    for listed in allocations:
        group = listed["TaskGroup"]
        if group in told_in_full:
            continue
        allocation = client.get(route("allocation", listed["ID"]))
        ports, shared = port_addresses(allocation), ingress_labels(allocation)
        for label, address in ports.items():
            row = {"ID": listed["ID"], "Name": listed["Name"], "Port": label, "Address": address}
            if label not in shared:
                yield row
            elif group not in seen:
                yield row | {"ID": "", "Name": f"{listed['JobID']}.{group} (on every node)"}
        seen.add(group)
        if ports.keys() <= shared:
            told_in_full.add(group)


def _failing_task(client: Client, snapshot: Snapshot) -> Iterator[str]:
    """The latest task to go wrong: its last mishaps, and the end of its stderr."""
    mishaps = [
        (allocation, task, event)
        for allocation in snapshot.allocations
        if snapshot.is_submitted_version(allocation)
        for task, event in task_events(allocation)
        if is_mishap(event)
    ]
    if not mishaps:
        return
    allocation, task, _ = max(mishaps, key=lambda mishap: mishap[2]["Time"])
    events = [event for each, name, event in mishaps if each is allocation and name == task]
    yield (
        f"Task {quoted(task)} of allocation {short(allocation['ID'])}, "
        f"on node {quoted(allocation['NodeName'])}:"
    )
    yield from (f"  {event_text(event)}" for event in events[-_LAST_EVENTS:])
    try:
        stderr = TaskLog(client, allocation["ID"], task, "stderr").tail(_STDERR_LINES)
    except Failure:  # It never started, or its node is gone. The events say which.
        return
    if stderr:
        yield "The end of its stderr:"
        yield from (
            f"  {line.expandtabs()}" for line in stderr.decode(errors="replace").splitlines()
        )
