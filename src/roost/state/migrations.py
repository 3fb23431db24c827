"""Rows of earlier formats, rewritten as today's."""

from collections.abc import Callable
from typing import Any

from msgspec import Raw, msgpack

_Row = dict[str, Any]

_OBSERVED_IN_FORMAT_1 = (
    "status",
    "tasks",
    "ended_ns",
    "unknown_since_ns",
    "gone",
    "services",
    "has_images",
    "passing",
    "ready",
    "was_ready",
)


def _split_allocation(row: _Row) -> None:
    row["observed"] = {name: row.pop(name) for name in _OBSERVED_IN_FORMAT_1 if name in row}
    healthy, had_served = row.pop("healthy", None), row.pop("proven", False)
    if healthy is None:
        state = "rechecking" if had_served else "unjudged"
    else:
        state = "healthy" if healthy else "regressed" if had_served else "unhealthy"
    row["health"] = {"state": state, "judged_ns": row.pop("judged_ns", 0)}
    row["staged_for"] = row.pop("relieves", "")


# By table: each step, with the format that it leads to.
_STEPS: dict[str, list[tuple[int, Callable[[_Row], None]]]] = {
    "allocations": [(2, _split_allocation)],
}


def migrated(table: str, rows: Raw, stored_format: int) -> Raw:
    steps = [step for leads_to, step in _STEPS.get(table, ()) if leads_to > stored_format]
    if not steps:
        return rows
    plain = msgpack.decode(rows, type=list[_Row])
    for step in steps:
        for row in plain:
            step(row)
    return Raw(msgpack.encode(plain))
