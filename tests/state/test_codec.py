from pathlib import Path

import msgspec
import pytest
from msgspec import msgpack

from roost.model.allocation import Observed
from roost.model.health import Health
from roost.model.task_state import TaskState
from roost.state import codec
from roost.state.committed import Committed
from roost.state.tables import Batch
from tests.state.rows import allocation

# Never write this file anew: it stands for the journals that users already have.
FORMAT_1 = Path(__file__).with_name("format-1.msgpack").read_bytes()


def holds(loaded, stored):
    """Whether every stored value is there, under its name. A later release may have more."""
    if isinstance(stored, dict):
        return all(key in loaded and holds(loaded[key], each) for key, each in stored.items())
    if isinstance(stored, list):
        return len(loaded) == len(stored) and all(map(holds, loaded, stored))
    return loaded == stored


def as_stored(table, rows, stored_format):
    """Loaded rows, under the names that their values were stored by."""
    plain = msgspec.to_builtins(list(rows), builtin_types=[bytes])
    if table == "allocations" and stored_format == 1:
        for each, row in zip(plain, rows, strict=True):
            each |= each.pop("observed", {})
            each |= {"healthy": row.health.verdict, "judged_ns": row.health.judged_ns}
            each |= {"proven": row.health.has_served, "relieves": row.staged_for}
    return plain


def without_acknowledgements(table, stored):
    """Format 1 kept how far each peer had come. Now each says so itself, to every new leader."""
    dropped = {"applied_index"} if table == "peers" else set()
    return [{name: value for name, value in row.items() if name not in dropped} for row in stored]


def test_every_table_of_format_1_still_loads_whole():
    state = Committed()
    state.apply(codec.decode(FORMAT_1, state))
    stored = msgpack.decode(FORMAT_1)["put"]
    assert len(stored) == 7
    for name, rows in stored.items():
        assert rows
        assert holds(as_stored(name, state.by_name[name], 1), rows), name


def test_what_format_1_leaves_out_keeps_its_meaning():
    state = Committed()
    state.apply(codec.decode(FORMAT_1, state))
    waiting = next(each for each in state.allocations if each.observed.status == "pending")
    assert (waiting.desired, waiting.current, waiting.canary) == ("run", True, False)
    assert state.nodes["n1"].takes_work
    assert (state.cluster.epoch, state.cluster.term) == (1, 1)


@pytest.mark.parametrize(
    ("stored", "health"),
    [
        ({}, Health()),
        ({"proven": True}, Health("rechecking")),
        ({"healthy": True, "judged_ns": 5}, Health("healthy", 5)),
        ({"healthy": True, "judged_ns": 5, "proven": True}, Health("healthy", 5)),
        ({"healthy": False, "judged_ns": 5}, Health("unhealthy", 5)),
        ({"healthy": False, "judged_ns": 5, "proven": True}, Health("regressed", 5)),
    ],
)
def test_a_flat_allocation_of_format_1_is_split_with_every_value(stored, health):
    seen = Observed("lost", {"t": TaskState("dead")}, (), True, True, True, True, 3, 2, True)
    row = msgspec.to_builtins(allocation("a")) | msgspec.to_builtins(seen) | stored
    row.pop("observed")
    put = {"allocations": [row | {"relieves": "b"}]}
    entry = msgpack.encode({"format": 1, "index": 1, "put": put, "deleted": {}})
    loaded = codec.decode(entry, Committed()).rows["allocations"]["a"]
    assert loaded == allocation("a", observed=seen, health=health, staged_for="b")


def test_writes_and_deletions_survive_a_round_trip():
    rows = {"allocations": {"a": allocation("a"), "b": None}, "versions": {3: None}}
    assert codec.decode(codec.encode(Batch(7, rows)), Committed()) == Batch(7, rows)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"format": 3, "put": "anything"}, "format 3, and this release reads up to 2"),
        ({"put": {"gadgets": []}}, '"gadgets", that a newer release wrote'),
        ({"put": {"nodes": [{"id": 5}]}}, "cannot be read"),
    ],
)
def test_what_this_release_does_not_know_is_refused(change, complaint):
    with pytest.raises(codec.Unreadable, match=complaint):
        codec.decode(msgpack.encode(msgpack.decode(FORMAT_1) | change), Committed())


@pytest.mark.parametrize("fields", [{"slot": 2**64}, {"group": "\ud800"}, {"group": object()}])
def test_a_value_that_the_format_cannot_hold_names_its_table(fields):
    with pytest.raises(codec.Unstorable, match="allocations"):
        codec.encode(Batch(1, {"allocations": {"a": allocation("a", **fields)}}))
