from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from roost.model.cycles import cycles

NODES = st.integers(0, 5)


def test_a_cycle_is_listed_in_order_without_what_leads_to_it():
    awaits = {"web": ["api"], "api": ["cache", "db"], "cache": [], "db": ["api"]}
    assert list(cycles(awaits, awaits.get)) == [["api", "db"]]


def test_two_ways_to_one_node_are_no_cycle():
    awaits = {"web": ["api", "db"], "api": ["db"], "db": []}
    assert list(cycles(awaits, awaits.get)) == []


def test_a_chain_may_be_longer_than_the_stack_is_deep():
    assert list(cycles([0], lambda n: [(n + 1) % 5000])) == [list(range(5000))]


@given(st.sets(st.tuples(NODES, NODES)))
def test_a_cycle_begins_with_the_start_exactly_if_that_waits_for_itself(edges):
    found = list(cycles([0], lambda node: [to for source, to in edges if source == node]))
    reached = set()
    for _ in range(6):
        reached |= {to for source, to in edges if source in reached | {0}}
    assert any(each[0] == 0 for each in found) == (0 in reached)
    assert all(edges.issuperset(pairwise([*each, each[0]])) for each in found)
