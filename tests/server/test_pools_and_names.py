"""A node chooses neither its pool nor a name that is taken."""

import pytest
from msgspec.structs import replace

from roost.model.cluster import PoolSpec
from roost.model.commands import (
    AdmitNode,
    Invite,
    MoveNode,
    NoteSilence,
    PutPool,
    RegisterJob,
    RegisterNode,
)
from roost.model.messages import PROTOCOL_VERSION, Hello
from roost.model.record import HOUR
from roost.server.sessions import Session
from tests.core.world import fingerprint, job
from tests.server.test_admission import Gate, refusal
from tests.server.test_leader import Wire


@pytest.fixture
def gate():
    gate = Gate()
    gate.do(PutPool(PoolSpec("pay")), Invite("pay", "pay secret", 2 * HOUR, node_pool="pay"))
    return gate


def knock(gate, node_id, **claims):
    session = Session(Wire(), gate.state.credentials.get(node_id))
    hello = Hello(PROTOCOL_VERSION, replace(fingerprint(node_id), **claims))
    gate.leader.sessions.receive(session, hello)
    return session


def pool_after_claiming(gate, node_id, pool):
    session = knock(gate, node_id, node_pool=pool)
    gate.do()
    assert session.link.sent[0].node_pool == gate.state.nodes[node_id].fingerprint.node_pool
    return session.link.sent[0].node_pool


def forget(gate, node_id):
    """As the retention of a node that has long been down does."""
    gate.state.nodes.write(node_id, None)
    gate.leader.core.work.nodes.write(node_id, None)


@pytest.mark.parametrize(("token", "pool"), [("open", "default"), ("pay", "pay")])
def test_the_join_token_decides_the_pool_for_good(gate, token, pool):
    gate.do(AdmitNode("n1", "digest", token))
    assert pool_after_claiming(gate, "n1", "other") == pool
    assert pool_after_claiming(gate, "n1", "default") == pool
    forget(gate, "n1")
    assert pool_after_claiming(gate, "n1", "other") == pool
    assert gate.state.pools.get("other") is None


def test_a_node_of_the_last_release_stays_in_the_pool_that_it_had_chosen(gate):
    assert pool_after_claiming(gate, "n1", "old") == "old"
    gate.do(AdmitNode("n1", "digest"))
    unset = replace(gate.state.credentials["n1"], node_pool="")
    for tables in (gate.state, gate.leader.core.work):
        tables.credentials.write("n1", unset)

    assert pool_after_claiming(gate, "n1", "pay") == "old"
    forget(gate, "n1")
    assert pool_after_claiming(gate, "n1", "pay") == "old"


def test_a_management_token_chooses_until_the_node_is_moved(gate):
    assert pool_after_claiming(gate, "n1", "a") == "a"
    assert pool_after_claiming(gate, "n1", "b") == "b"
    assert not gate.do(MoveNode("n1", "pay"))
    assert pool_after_claiming(gate, "n1", "b") == "pay"


def test_a_moved_node_gets_the_work_that_waited_in_its_new_pool(gate):
    session = gate.join("n1")
    gate.do(RegisterJob(job("ledger", top={"NodePool": "pay"})))
    assert not gate.state.allocations

    gate.do(MoveNode("n1", "pay"))

    assert [each.node_id for each in gate.state.allocations] == ["n1"]
    assert session.link.closed
    assert pool_after_claiming(gate, "n1", "default") == "pay"
    assert "drain it first" in gate.do(MoveNode("n1", "default"))


@pytest.mark.parametrize(("pool", "why"), [("typo", "not found"), ("all", "name another")])
def test_a_token_or_a_move_needs_a_pool_that_holds_nodes(gate, pool, why):
    gate.join("n1")
    assert why in gate.do(MoveNode("n1", pool))
    assert why in gate.do(Invite("new", "secret", 2 * HOUR, node_pool=pool))


def test_no_node_takes_the_name_of_one_that_is_live(gate):
    gate.join("n1")
    gate.join("n2")
    for node_id in ("n2", "new"):
        assert 'the name "n1" belongs to node n1' in refusal(knock(gate, node_id, name="n1"))
    assert "belongs to" in gate.do(RegisterNode(replace(fingerprint("n2"), name="n1")))

    gate.do(NoteSilence("n1"))
    successor = knock(gate, "new", name="n1")
    gate.do()
    assert successor.is_welcome
    assert gate.dial("n1", gate.state.credentials["n1"]).is_welcome  # It may hold volumes.


def test_of_two_nodes_that_arrive_together_one_gets_the_name(gate):
    first, second = knock(gate, "a", name="twin"), knock(gate, "b", name="twin")
    gate.do()
    assert first.is_welcome
    assert "another --name" in refusal(second)
