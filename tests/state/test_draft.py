import pytest
from msgspec.structs import replace

from roost.model.allocation import Observed
from roost.model.resources import PortLease
from roost.state.committed import Committed
from roost.state.draft import Draft
from roost.state.tables import Batch
from tests.core.world import World, job
from tests.state.rows import allocation

A = allocation("a", ports=(PortLease("http", 80),))


@pytest.fixture
def committed():
    world, state = World(), Committed()
    world.submit(job(count=0))
    (version,) = world.state.versions
    versions = {1: replace(version, create_index=1)}
    state.apply(Batch(1, {"versions": versions, "allocations": {"a": A}}))
    return state


@pytest.fixture
def draft(committed):
    return Draft(committed)


def test_a_write_is_unseen_until_its_batch_is_applied(committed, draft):
    draft.begin()
    draft.update(draft.allocations, A, observed=Observed("running"))
    batch = draft.take_batch()
    assert committed.allocations["a"] == A
    committed.apply(batch)
    assert committed.snapshot() == draft.snapshot()
    assert committed.allocations["a"].modify_index == committed.index == 2


def test_rolling_back_restores_rows_indexes_and_the_index(draft):
    draft.begin()
    draft.put(draft.allocations, allocation("kept", node_id="n2"))
    before, savepoint = draft.snapshot(), draft.begin()
    draft.put(draft.allocations, allocation("b"))
    draft.update(draft.allocations, A, observed=Observed("failed"))
    assert not draft.holders_of_port[80]
    draft.delete(draft.allocations, A)
    draft.roll_back(savepoint)
    assert draft.snapshot() == before
    assert list(draft.holders_of_port[80]) == list(draft.holders_on_node["n1"]) == [A]
    assert list(draft.take_batch().rows["allocations"]) == ["kept"]


def test_a_unit_that_changes_nothing_costs_no_index_and_no_commit(draft):
    savepoint = draft.begin()
    draft.update(draft.allocations, A, observed=A.observed)
    assert draft.end(savepoint) == []
    assert (draft.index, draft.take_batch()) == (1, None)


def test_an_update_through_a_stale_row_keeps_what_was_written_since(draft):
    draft.update(draft.allocations, A, observed=Observed("running"))
    assert draft.update(draft.allocations, A, desired="stop").observed.status == "running"


def test_a_batch_holds_only_the_last_value_of_a_row(draft):
    draft.begin()
    draft.update(draft.allocations, A, observed=Observed("running"))
    draft.delete(draft.allocations, A)
    assert draft.take_batch() == Batch(2, {"allocations": {"a": None}})
    assert draft.take_batch() is None
