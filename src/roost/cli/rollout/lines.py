"""Progress as plain lines, for a log or a pipe: each change of a count, and each mishap."""

import os
import sys
from collections.abc import Iterator

from roost.cli.describe import event_text, task_events
from roost.cli.output import Json, short
from roost.cli.rollout.snapshot import Snapshot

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


def waiting_note(snapshot: Snapshot) -> str:
    return f", waiting for {', '.join(snapshot.other_awaited)}" if snapshot.other_awaited else ""


def is_mishap(event: Json) -> bool:
    crashed = event["Type"] == "Terminated" and (event.get("ExitCode") or event.get("Signal"))
    return bool(crashed or event.get("FailsTask") or event["Type"] in _MISHAPS)


class News:
    """Remembers what it has said."""

    def __init__(self) -> None:
        self._counts: dict[str, str] = {}
        self._mishaps: set[tuple[str, str, int, str]] = set()

    def lines(self, snapshot: Snapshot) -> Iterator[str]:
        for allocation in snapshot.current:
            if snapshot.is_submitted_version(allocation):
                yield from self._new_mishaps(snapshot, allocation)
        for group in snapshot.groups:
            counts = f"{group}{waiting_note(snapshot)}"
            if self._counts.get(group.name) != counts:
                self._counts[group.name] = counts
                yield f"{group.name}: {counts}"

    def _new_mishaps(self, snapshot: Snapshot, allocation: Json) -> Iterator[str]:
        since_ns = snapshot.evaluation["CreateTime"]
        for task, event in task_events(allocation):
            key = (allocation["ID"], task, event["Time"], event["Type"])
            is_new = event["Time"] >= since_ns and key not in self._mishaps
            if is_new and is_mishap(event) and len(self._mishaps) < _MOST_MISHAPS:
                self._mishaps.add(key)
                place = f"{allocation['Name']} ({short(allocation['ID'])})"
                who = place if snapshot.service else f"{place} {task}"
                yield f"{who}: {event_text(event)}"
