"""Progress as plain lines, for a log or a pipe: each change of a count, and each mishap."""

import os
import sys
from collections.abc import Iterator

from roost.cli.describe import event_text, task_events
from roost.cli.output import Json, short

_MISHAPS = (
    "Alloc Unhealthy",
    "Driver Failure",
    "Failed Artifact Download",
    "Failed Validation",
    "Not Restarting",
    "Setup Failure",
)
_MOST_MISHAPS = 50


def wants_lines(as_json: bool) -> bool:
    """Rather than a picture that is redrawn."""
    return as_json or not (sys.stdout and sys.stdout.isatty()) or os.environ.get("TERM") == "dumb"


def counts(status: Json, group: Json) -> str:
    awaits = f", waiting for {', '.join(status['Awaits'])}" if status["Awaits"] else ""
    return f"{group['Text']}{awaits}"


def is_mishap(event: Json) -> bool:
    crashed = event["Type"] == "Terminated" and (event.get("ExitCode") or event.get("Signal"))
    return bool(crashed or event.get("FailsTask") or event["Type"] in _MISHAPS)


class News:
    """Remembers what it has said."""

    def __init__(self) -> None:
        self._counts: dict[str, str] = {}
        self._mishaps: set[tuple[str, str, int, str]] = set()

    def lines(self, status: Json) -> Iterator[str]:
        for allocation in status["Allocations"]:
            if allocation["JobVersion"] in status["SameRelease"]:
                yield from self._new_mishaps(status, allocation)
        for group in status["Groups"]:
            if self._counts.get(group["Name"]) != (text := counts(status, group)):
                self._counts[group["Name"]] = text
                yield f"{group['Name']}: {text}"

    def _new_mishaps(self, status: Json, allocation: Json) -> Iterator[str]:
        for task, event in task_events(allocation):
            key = (allocation["ID"], task, event["Time"], event["Type"])
            is_new = event["Time"] >= status["Since"] and key not in self._mishaps
            if is_new and is_mishap(event) and len(self._mishaps) < _MOST_MISHAPS:
                self._mishaps.add(key)
                place = f"{allocation['Name']} ({short(allocation['ID'])})"
                who = place if status["Service"] else f"{place} {task}"
                yield f"{who}: {event_text(event)}"
