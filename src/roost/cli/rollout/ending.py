"""How a rollout ended, in full: the addresses that it has, or what went wrong."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from roost.cli.client import Client, NotFound, route
from roost.cli.command import Failure
from roost.cli.describe import (
    event_text,
    ingress_labels,
    lacks_a_place,
    port_addresses,
    task_events,
)
from roost.cli.explanation import reason_lines, why_command
from roost.cli.output import Json, print_table, say, say_wrapped, short, warn
from roost.cli.rollout.lines import is_mishap
from roost.cli.rollout.snapshot import Snapshot
from roost.cli.rollout.verdict import Outcome, Verdict
from roost.cli.task_logs import TaskLog
from roost.model.problem import quoted

_MOST_ADDRESSED = 10
_LAST_EVENTS = 3  # Enough for the exit, the giving up, and the verdict on health.
_STDERR_LINES = 10
_COLOURS = {Outcome.SUCCEEDED: "green", Outcome.FAILED: "red"}


@dataclass(frozen=True)
class Ending:
    job: Json
    verdict: Verdict
    details: list[str]
    reasons: list[str]
    warnings: list[str]
    addresses: list[Json]
    unaddressed: int  # How many allocations' own addresses are left out.

    def as_json(self) -> Json:
        return {
            "JobID": self.job["ID"],
            "Version": self.job["Version"],
            "Outcome": self.verdict.outcome.name.lower(),
            "Message": "\n".join([self.verdict.sentence, *self.details, *self.reasons]),
            "Warnings": self.warnings,
            "Addresses": self.addresses,
        }


def read_ending(
    client: Client,
    snapshot: Snapshot,
    verdict: Verdict,
    in_full: bool,
    beside: Collection[str] = (),
) -> Ending:
    """`beside` are the ids of the jobs whose endings are told with it, each with its own cause."""
    succeeded = verdict.outcome is Outcome.SUCCEEDED
    details = list(_failing_task(client, snapshot)) if verdict.blames_tasks else []
    explanation = _explanation(client, snapshot)
    reasons = [] if succeeded else list(_reasons(client, snapshot, verdict, explanation, beside))
    warnings = list(explanation.get("Warnings") or ())
    running = [a for a in snapshot.current if succeeded and a["ClientStatus"] == "running"]
    shown = running if in_full else running[:_MOST_ADDRESSED]
    addresses = list(_addresses(client, shown))
    unaddressed = len(running) - len(shown) if any(row["ID"] for row in addresses) else 0
    return Ending(snapshot.submitted, verdict, details, reasons, warnings, addresses, unaddressed)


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


def _explanation(client: Client, snapshot: Snapshot) -> Json:
    try:
        explanation: Json = client.get(route("job", snapshot.submitted["ID"], "why"))
    except NotFound:  # It was purged.
        return {"Settled": True}
    return explanation


def _reasons(
    client: Client, snapshot: Snapshot, verdict: Verdict, explanation: Json, beside: Collection[str]
) -> Iterator[str]:
    """What is left waiting. It is spelled out if something is lacking, and else pointed to."""
    job_id = snapshot.submitted["ID"]
    if explanation["Settled"] or verdict.outcome is Outcome.HELD:
        return
    is_waiting = verdict.outcome is Outcome.UNPLACED or verdict.blames_dependency
    if is_waiting or lacks_a_place(snapshot.evaluations):
        yield from reason_lines(explanation, beside)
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
    who = "Container" if snapshot.service else f"Task {quoted(task)} of allocation"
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
