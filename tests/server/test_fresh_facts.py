import pytest
from msgspec.structs import replace

from roost.model.messages import Heartbeat
from roost.model.resources import Resources
from tests.server.test_leader import HELLO, commit, leader, node, state  # noqa: F401

# ruff: noqa: F811 (The fixtures are imported.)


def test_a_heartbeat_brings_fresh_facts(leader, state, node):
    leader.sessions.receive(node, Heartbeat(replace(HELLO.fingerprint, disk_pressure="full")))
    commit(leader)
    assert (state.nodes["n1"].takes_work, node.link.closed) == (False, False)


@pytest.mark.parametrize(
    "change", [{"id": "n2"}, {"capacity": Resources(1, 1, -1)}, {"overlay": True}]
)
def test_facts_that_need_a_hello_close_the_link(leader, state, node, change):
    leader.sessions.receive(node, Heartbeat(replace(HELLO.fingerprint, **change)))
    commit(leader)
    assert ([each.fingerprint for each in state.nodes], node.link.closed) == (
        [HELLO.fingerprint],
        True,
    )
