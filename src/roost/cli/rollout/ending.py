"""How a rollout ended, in full: the addresses that it has, or what went wrong."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from roost.cli.client import Client, NotFound, route
from roost.cli.command import Failure, Outcome
from roost.cli.describe import (
    by_slot,
    event_text,
    ingress_labels,
    port_addresses,
    task_events,
)
from roost.cli.explanation import reason_lines, why_command
from roost.cli.output import Json, print_table, say, say_wrapped, short, warn
from roost.cli.rollout.lines import is_mishap
from roost.cli.rollout.verdict import Verdict
from roost.cli.task_logs import TaskLog
from roost.model.problem import quoted

_LAST_EVENTS = 3  # Enough for the exit, the giving up, and the verdict on health.
_STDERR_LINES = 10
_COLOURS = {Outcome.SUCCEEDED: "green", Outcome.FAILED: "red"}


@dataclass(frozen=True)
class Ending:
    status: Json  # The last that the server gave.
    verdict: Verdict
    details: list[str]
    reasons: list[str]
    warnings: list[str]
    addresses: list[Json]
    unaddressed: int  # How many allocations' own addresses are left out.

    @property
    def job_id(self) -> str:
        return str(self.status["JobID"])

    @property
    def service(self) -> str:
        return str(self.status["Service"] or self.job_id)

    def as_json(self) -> Json:
        return {
            "JobID": self.job_id,
            "Version": self.status["Version"],
            "Outcome": self.verdict.outcome.name.lower(),
            "Message": "\n".join([self.verdict.sentence, *self.details, *self.reasons]),
            "Warnings": self.warnings,
            "Addresses": self.addresses,
        }


def read_ending(
    client: Client, status: Json, in_full: bool, beside: Collection[str] = ()
) -> Ending:
    """`beside` are the ids of the jobs whose endings are told with it, each with its own cause."""
    verdict, explanation = Verdict.of(status), _explanation(client, status["JobID"])
    warnings = list(explanation.get("Warnings") or ())
    if verdict.outcome is not Outcome.SUCCEEDED:
        details = list(_failing_task(client, status)) if verdict.blames == "tasks" else []
        reasons = list(_reasons(client, status, explanation, beside))
        return Ending(status, verdict, details, reasons, warnings, [], 0)
    listed = sorted(_allocations(client, status), key=by_slot) if in_full else status["Allocations"]
    shown = [a for a in listed if (a["ClientStatus"], a["DesiredStatus"]) == ("running", "run")]
    addresses = list(_addresses(client, shown))
    running = sum(group["Running"] for group in status["Groups"])
    unaddressed = max(running - len(shown), 0) if any(row["ID"] for row in addresses) else 0
    return Ending(status, verdict, [], [], warnings, addresses, unaddressed)


def print_verdict(verdict: Verdict) -> None:
    colour = _COLOURS.get(verdict.outcome, "yellow")
    say(verdict.sentence, colour, err=verdict.outcome is not Outcome.SUCCEEDED)


def print_ending(ending: Ending) -> None:
    print_verdict(ending.verdict)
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
    """The latest task to go wrong: its last mishaps, and the end of its stderr."""
    mishaps = [
        (allocation, task, event)
        for allocation in _allocations(client, status)
        if allocation["JobVersion"] in status["SameRelease"]
        for task, event in task_events(allocation)
        if is_mishap(event)
    ]
    if not mishaps:
        return
    allocation, task, _ = max(mishaps, key=lambda mishap: mishap[2]["Time"])
    events = [event for each, name, event in mishaps if each is allocation and name == task]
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
