from operator import attrgetter

from hypothesis import given, settings
from hypothesis import strategies as st

from roost.model.allocation import Allocation
from roost.state.table import MultiIndex, Table, Tally
from tests.state.rows import allocation

VALUES = ["", "x", "y"]
FIELDS = st.fixed_dictionaries(
    {
        "node_id": st.sampled_from(VALUES),
        "after": st.lists(st.sampled_from(VALUES), unique=True).map(tuple),
    }
)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.none() | FIELDS)), st.lists(FIELDS))
def test_indexes_agree_with_a_scan_after_any_writes(writes, inserts):
    table = Table("allocations", Allocation, attrgetter("id"))
    table.write("a", allocation("a", node_id="x", after=("y",)))  # Before it has followers.
    index = table.index(attrgetter("node_id"))
    multi = table.followed_by(MultiIndex(attrgetter("after")))
    tally = table.followed_by(Tally(attrgetter("node_id")))
    table.insert({key: allocation(key, **each) for key, each in zip("bcd", inserts, strict=False)})
    for key, fields in writes:
        old = table.get(key)
        assert table.write(key, fields and allocation(key, **fields)) is old
    for value in VALUES:
        having = [row for row in table if row.node_id == value]
        assert set(index[value]) == set(having if value else ())
        assert set(multi[value]) == {row for row in table if value in row.after}
        assert tally[value] == len(having)
