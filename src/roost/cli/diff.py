"""The difference between two versions of a job, as lines of text. What is unchanged is left out."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from roost.cli.output import Json
from roost.model.problem import quoted

_SIGNS = {"Added": "+", "Deleted": "-", "Edited": "~", "None": " "}
_COLOURS = {"Added": "green", "Deleted": "red", "Edited": "yellow"}


class Line(NamedTuple):
    text: str
    colour: str | None


def diff_lines(job: Json) -> Iterator[Line]:
    yield _line(job, 0, f"job {quoted(job['ID'])}")
    yield from _contents(job, 1)
    for group in job.get("TaskGroups") or ():
        updates = [
            f"{count} {kind}" for kind, count in (group.get("Updates") or {}).items() if count
        ]
        if group["Type"] == "None" and not updates:
            continue
        yield _line(group, 1, f"group {quoted(group['Name'])}{_noted(updates)}")
        yield from _contents(group, 2)
        for task in _changed(group, "Tasks"):
            yield _line(task, 2, f"task {quoted(task['Name'])}")
            yield from _contents(task, 3)


def _contents(diff: Json, depth: int) -> Iterator[Line]:
    """What was edited inside `diff`. A new job, group or task is not spelled out in full."""
    if diff["Type"] == "Edited":
        yield from _fields_and_objects(diff, depth)


def _fields_and_objects(diff: Json, depth: int) -> Iterator[Line]:
    for field in _changed(diff, "Fields"):
        old, new = (json.dumps(field[side], ensure_ascii=False) for side in ("Old", "New"))
        value = {"Added": new, "Deleted": old}.get(field["Type"], f"{old} => {new}")
        yield _line(field, depth, f"{field['Name']}: {value}")
    for inner in _changed(diff, "Objects"):
        yield _line(inner, depth, inner["Name"])
        yield from _fields_and_objects(inner, depth + 1)


def _changed(diff: Json, key: str) -> list[Json]:
    return [each for each in diff.get(key) or () if each["Type"] != "None"]


def _line(diff: Json, depth: int, text: str) -> Line:
    line = f"{'  ' * depth}{_SIGNS[diff['Type']]} {text}{_noted(diff.get('Annotations'))}"
    return Line(line, _COLOURS.get(diff["Type"]))


def _noted(notes: list[str] | None) -> str:
    return f" ({', '.join(notes)})" if notes else ""
