"""What the clients saw, and pure checks of it. Each check yields the violations that it finds."""

from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import accumulate


@dataclass(frozen=True)
class Call:
    """A call about a job or a variable. Each value is written once, and "" means absent."""

    kind: str  # "register", "set" or "read"
    key: str
    start: float
    end: float
    outcome: str  # "ok", "refused", or "uncertain", which may or may not take effect
    value: str = ""
    index: int = 0  # The key's modify index, in an answer that is "ok".
    replaces: str = ""  # The value whose index a "set" checks.


def _writes(history):
    return {call.value: call for call in history if call.kind != "read"}


def _reads(history):
    return [call for call in history if call.kind == "read" and call.outcome == "ok"]


def _effective(history):
    """The writes that were acknowledged, or that someone read."""
    seen = {read.value for read in _reads(history)}
    return [w for w in _writes(history).values() if w.outcome == "ok" or w.value in seen]


def lost_writes(history, final):
    """Every write that took effect is its key's final value, or one that this descends from."""
    writes, kept = _writes(history), set()
    for value in final.values():
        while value in writes and value not in kept:
            kept.add(value)
            value = writes[value].replaces
    yield from (f"lost: {write}" for write in _effective(history) if write.value not in kept)


def double_wins(history):
    wins = Counter((write.key, write.replaces) for write in _effective(history))
    for (key, value), count in wins.items():
        if count > 1:
            yield f"{count} writes to {key} won the check against {value!r}"


def stale_reads(history):
    """A read is as new as every answer about its key that came before the read began."""
    by_key = defaultdict(list)
    for call in sorted(history, key=lambda call: call.end):
        if call.outcome == "ok":
            by_key[call.key].append(call)
    for calls in by_key.values():
        ends = [call.end for call in calls]
        newest = [0, *accumulate((call.index for call in calls), max)]
        for read in _reads(calls):
            if read.index < (known := newest[bisect_left(ends, read.start)]):
                yield f"stale, since index {known} was known: {read}"


def phantom_reads(history):
    """What is read was sent to that key by then, and not refused."""
    writes = _writes(history)
    for read in _reads(history):
        write = writes.get(read.value)
        is_sent = write and write.key == read.key and write.start < read.end
        if read.value and not (is_sent and write.outcome != "refused"):
            yield f"never written: {read}"


def disturbed_tasks(before, after, starts):
    """`before` and `after` are the running allocations; `starts` has one for each task's start."""
    yield from (f"allocation {each} no longer runs" for each in sorted(before - after))
    for each, count in (Counter(starts) - Counter(before)).items():
        yield f"allocation {each} had {count} more starts"


def disagreements(views):
    """`views` has each server's values, by key."""
    for key in sorted({key for view in views.values() for key in view}):
        values = {server: view.get(key) for server, view in views.items()}
        if len(set(values.values())) > 1:
            yield f"the servers disagree on {key}: {values}"
