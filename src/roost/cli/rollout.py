"""Follows a change to a job until it has worked or has not.

The server judges. This reads its verdict, through a restart of the server too, shows the progress,
and at the end tells the addresses that the job has, or what went wrong.
"""

import contextlib
import os
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from roost.cli.client import Client, NotFound, Unreachable, route
from roost.cli.command import Failure, Outcome
from roost.cli.describe import (
    by_slot,
    event_text,
    ingress_labels,
    port_addresses,
    progress_text,
    task_events,
)
from roost.cli.explanation import reason_lines, why_command
from roost.cli.output import Json, print_json, print_table, say, say_wrapped, short, warn
from roost.cli.routes import tell_routes
from roost.cli.task_logs import TaskLog
from roost.model.problem import quoted

_PATIENCE_S = 60
_RETRY_S = 0.25
_WAIT = "500ms"
_GRACE_S = 0.5
_ALLOCATIONS_PER_S = 20_000
_Reading = TypeVar("_Reading")
_FAILURE_EVENTS = (
    "Alloc Unhealthy",
    "Driver Failure",
    "Failed Artifact Download",
    "Failed Validation",
    "Not Restarting",
    "Setup Failure",
    "Task hook failed",
)
_MOST_FAILURES = 50
_LAST_EVENTS = 3  # Enough for the exit, the giving up, and the verdict on health.
_STDERR_LINES = 10
_WORST_FIRST = (Outcome.FAILED, Outcome.UNPLACED, Outcome.HELD, Outcome.SUCCEEDED)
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
    path, follower = route("job", job_id, "status"), Follower()
    since = receipt["EvalCreateIndex"]
    with display(as_json) as draw:
        for status in statuses(client, path, since=since, past_failure=past_failure):
            if abandon and abandon.is_set():
                return Outcome.FAILED
            if status:
                follower.take(status)
                draw([follower.status])
                if follower.is_over:
                    break
    ending = read_ending(client, follower.status, in_full=as_json)
    if as_json:
        print_json(ending.as_json())
    else:
        print_ending(ending)
        print_addresses(ending)
        tell_routes(client, [job_id] if ending.outcome is Outcome.SUCCEEDED else [])
    return ending.outcome


def display(as_json: bool) -> contextlib.AbstractContextManager[Callable[[Sequence[Json]], None]]:
    """Yields the function that shows some jobs' statuses."""
    if not _wants_lines(as_json):
        from roost.cli.live_progress import live_display

        return live_display()
    printers = defaultdict[str, _ProgressLines](_ProgressLines)

    def draw(jobs: Sequence[Json]) -> None:
        for status in jobs:
            for line in printers[status["JobID"]].lines(status):
                say(line, err=as_json)

    return contextlib.nullcontext(draw)


def readings(read: Callable[[], _Reading | None]) -> Iterator[_Reading | None]:
    """What `read` returns, again and again, and None for each time that the server is away."""
    answered_s, is_away = time.monotonic(), False
    while True:
        try:
            reading = read()
        except Unreachable:
            if time.monotonic() - answered_s > _PATIENCE_S:
                raise
            if not is_away:
                warn("the server does not answer; trying again")
            is_away = True
            yield None
            time.sleep(_RETRY_S)
        else:
            answered_s, is_away = time.monotonic(), False
            yield reading


def statuses(client: Client, path: str, **query: object) -> Iterator[Json | None]:
    """The answers of a `status` route, twice a second at least."""
    index = 0

    def read() -> Json:
        nonlocal index
        status, index = client.get_after(path, index, _WAIT, **query)
        return dict(status)

    for status in readings(read):
        yield status
        if status:  # The server reads all of a job to judge it, so a large one is asked less often.
            jobs = status.get("Services", [status])
            size = sum(group["Wanted"] for each in jobs for group in each["Groups"])
            time.sleep(min(1, size / _ALLOCATIONS_PER_S))


class Follower:
    """Keeps one job's latest status, and says when the wait for it is over."""

    def __init__(self) -> None:
        self.status: Json = {}
        self._said_s = 0.0

    def take(self, status: Json) -> None:
        """A failure stands, even if the job goes on to try again."""
        if self.status.get("Outcome") == "failed" and not self._may_pass:
            return
        if status["Message"] != self.status.get("Message"):
            self._said_s = time.monotonic()
        if status["Version"] is None:  # It is no longer kept.
            status = status | {key: self.status.get(key) for key in ("Version", "Service")}
        self.status = status

    @property
    def is_over(self) -> bool:
        is_new = time.monotonic() - self._said_s < _GRACE_S
        return bool(self.status.get("Outcome")) and not (self._may_pass and is_new)

    @property
    def _may_pass(self) -> bool:
        """A node that is just joining, or a check's next run, may change it."""
        return bool(self.status["Outcome"] == "unplaced" or self.status["Blames"] == "health")


def _wants_lines(as_json: bool) -> bool:
    """Rather than a picture that is redrawn."""
    return as_json or not (sys.stdout and sys.stdout.isatty()) or os.environ.get("TERM") == "dumb"


def _is_failure(event: Json) -> bool:
    crashed = event["Type"] == "Terminated" and (event.get("ExitCode") or event.get("Signal"))
    return bool(crashed or event.get("FailsTask") or event["Type"] in _FAILURE_EVENTS)


class _ProgressLines:
    """For a log or a pipe: each change of a count, and each failure, once."""

    def __init__(self) -> None:
        self._counts: dict[str, str] = {}
        self._failures: set[tuple[str, str, int, str]] = set()

    def lines(self, status: Json) -> Iterator[str]:
        for allocation in status["Allocations"]:
            if allocation["JobVersion"] in status["SameRelease"]:
                yield from self._new_failures(status, allocation)
        for group in status["Groups"]:
            if self._counts.get(group["Name"]) != (text := progress_text(status, group)):
                self._counts[group["Name"]] = text
                yield f"{group['Name']}: {text}"

    def _new_failures(self, status: Json, allocation: Json) -> Iterator[str]:
        for task, event in task_events(allocation):
            key = (allocation["ID"], task, event["Time"], event["Type"])
            is_new = event["Time"] >= status["Since"] and key not in self._failures
            if is_new and _is_failure(event) and len(self._failures) < _MOST_FAILURES:
                self._failures.add(key)
                place = f"{allocation['Name']} ({short(allocation['ID'])})"
                who = place if status["Service"] else f"{place} {task}"
                yield f"{who}: {event_text(event)}"


@dataclass(frozen=True)
class Ending:
    status: Json  # The last that the server gave.
    details: list[str]
    reasons: list[str]
    warnings: list[str]
    addresses: list[Json]
    unaddressed: int  # How many allocations' own addresses are left out.

    @property
    def job_id(self) -> str:
        return str(self.status["JobID"])

    @property
    def outcome(self) -> Outcome:
        return Outcome[self.status["Outcome"].upper()]

    @property
    def service(self) -> str:
        return str(self.status["Service"] or self.job_id)

    def as_json(self) -> Json:
        return {
            "JobID": self.job_id,
            "Version": self.status["Version"],
            "Outcome": self.status["Outcome"],
            "Message": "\n".join([self.status["Message"], *self.details, *self.reasons]),
            "Warnings": self.warnings,
            "Addresses": self.addresses,
        }


def read_ending(
    client: Client, status: Json, in_full: bool, beside: Collection[str] = ()
) -> Ending:
    """`beside` are the ids of the jobs whose endings are told with it, each with its own cause."""
    explanation = _explanation(client, status["JobID"])
    warnings = list(explanation.get("Warnings") or ())
    if status["Outcome"] != "succeeded":
        details = list(_failing_task(client, status)) if status["Blames"] == "tasks" else []
        reasons = list(_reasons(client, status, explanation, beside))
        return Ending(status, details, reasons, warnings, [], 0)
    listed = sorted(_allocations(client, status), key=by_slot) if in_full else status["Allocations"]
    shown = [a for a in listed if (a["ClientStatus"], a["DesiredStatus"]) == ("running", "run")]
    addresses = list(_addresses(client, shown))
    running = sum(group["Running"] for group in status["Groups"])
    unaddressed = max(running - len(shown), 0) if any(row["ID"] for row in addresses) else 0
    return Ending(status, [], [], warnings, addresses, unaddressed)


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    return min(outcomes, key=_WORST_FIRST.index, default=Outcome.SUCCEEDED)


def print_verdict(outcome: Outcome, sentence: str) -> None:
    say(sentence, _COLOURS.get(outcome, "yellow"), err=outcome is not Outcome.SUCCEEDED)


def print_ending(ending: Ending) -> None:
    print_verdict(ending.outcome, ending.status["Message"])
    for line in ending.details:
        say(line, err=True)
    for line in ending.reasons:
        say_wrapped(line, err=True)


def print_addresses(*endings: Ending) -> None:
    """After the warnings, which say where an address does not lead to the job."""
    for warning in (warning for each in endings for warning in each.warnings):
        warn(warning)
    if rows := [row | {"ID": short(row["ID"])} for each in endings for row in each.addresses]:
        say()
        print_table(rows)
    if unaddressed := sum(each.unaddressed for each in endings):
        say(f"The addresses of {unaddressed} more are not shown.")


def _allocations(client: Client, status: Json) -> list[Json]:
    return client.get(route("job", status["JobID"], "allocations")) or []


def _explanation(client: Client, job_id: str) -> Json:
    try:
        explanation: Json = client.get(route("job", job_id, "why"))
    except NotFound:  # It was purged.
        return {"Settled": True}
    return explanation


def _reasons(
    client: Client, status: Json, explanation: Json, beside: Collection[str]
) -> Iterator[str]:
    """What is left waiting. It is spelled out if something is lacking, and else pointed to."""
    if explanation["Settled"] or status["Outcome"] == "held":
        return
    if status["Outcome"] == "unplaced" or status["Blames"] == "dependency" or status["Blocked"]:
        yield from reason_lines(explanation, beside)
    yield f"`{why_command(status['JobID'], client.namespace)}` tells how it stands, at any time."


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


def _failing_task(client: Client, status: Json) -> Iterator[str]:
    """The latest task to go wrong: its last failures, and the end of its stderr."""
    failures = [
        (allocation, task, event)
        for allocation in _allocations(client, status)
        if allocation["JobVersion"] in status["SameRelease"]
        for task, event in task_events(allocation)
        if _is_failure(event)
    ]
    if not failures:
        return
    allocation, task, _ = max(failures, key=lambda failure: failure[2]["Time"])
    events = [event for each, name, event in failures if each is allocation and name == task]
    who = "Container" if status["Service"] else f"Task {quoted(task)} of allocation"
    yield f"{who} {short(allocation['ID'])}, on node {quoted(allocation['NodeName'])}:"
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
