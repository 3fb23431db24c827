from pathlib import Path

import msgspec
import pytest
from msgspec import msgpack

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


def test_every_table_of_format_1_still_loads_whole():
    state = Committed()
    state.apply(codec.decode(FORMAT_1, state))
    stored = msgpack.decode(FORMAT_1)["put"]
    assert len(stored) == 7
    for name, rows in stored.items():
        assert rows
        assert holds(msgspec.to_builtins(list(state.by_name[name])), rows), name


def test_what_format_1_leaves_out_keeps_its_meaning():
    state = Committed()
    state.apply(codec.decode(FORMAT_1, state))
    waiting = next(each for each in state.allocations if each.status == "pending")
    assert (waiting.desired, waiting.current, waiting.canary) == ("run", True, False)
    assert state.nodes["n1"].takes_work
    assert (state.cluster.epoch, state.cluster.term) == (1, 1)


def test_writes_and_deletions_survive_a_round_trip():
    rows = {"allocations": {"a": allocation("a"), "b": None}, "versions": {3: None}}
    assert codec.decode(codec.encode(Batch(7, rows)), Committed()) == Batch(7, rows)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"format": 2, "put": "anything"}, "format 2, and this release reads up to 1"),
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
