"""Who may be which node. The tests play the journal, the clock and the nodes."""

from random import Random

import pytest

from roost.core.slices import at_once
from roost.model.commands import (
    AdmitNode,
    AdmitServer,
    BeginTerm,
    FoundAuthority,
    Invite,
    PurgeNode,
    PutVolume,
    Receipt,
    RegisterJob,
    RevokeInvitation,
    RevokeNode,
)
from roost.model.messages import (
    PROTOCOL_VERSION,
    AllocationReport,
    Hello,
    Refusal,
    Report,
    VolumeReport,
)
from roost.model.record import HOUR, SECOND
from roost.model.volume import VolumeSpec
from roost.server.leader import Leader
from roost.server.sessions import Session
from roost.state.committed import Committed
from tests.core.world import fingerprint, job
from tests.server.test_leader import Wire


class Gate:
    def __init__(self):
        self.state, self.now_ns = Committed(), HOUR
        self.leader = Leader(self.state, Random(0), 16 * SECOND, 0)
        self.do(BeginTerm(""), Invite("open", "open secret", 2 * HOUR))

    def do(self, *commands):
        """The text of the refusals, if any."""
        results = []
        for command in commands:
            self.leader.commits.submit(command, results.append)
        step = at_once(self.leader.prepare(self.now_ns, sweep=False))
        at_once(self.leader.announce(self.leader.adopt(step)))
        return "".join(str(each) for each in results if not isinstance(each, Receipt))

    def dial(self, node_id, credential=None):
        session = Session(Wire(), credential)
        self.leader.sessions.receive(session, Hello(PROTOCOL_VERSION, fingerprint(node_id)))
        self.do()
        return session

    def join(self, node_id, digest=None, invitation="open"):
        assert not self.do(AdmitNode(node_id, digest or f"of {node_id}", invitation))
        return self.dial(node_id, self.state.credentials[node_id])


@pytest.fixture
def gate():
    return Gate()


def refusal(session):
    (message,) = session.link.sent
    assert isinstance(message, Refusal)
    assert session.link.closed
    return message.reason


def test_a_node_whose_answer_was_lost_may_ask_again_until_it_has_linked(gate):
    gate.do(AdmitNode("n1", "lost", "open"))
    assert gate.join("n1").is_welcome
    assert not gate.state.credential_with["lost"]
    assert "has joined already" in gate.do(AdmitNode("n1", "another", "open"))


def test_a_join_token_does_not_take_a_node_that_uses_a_management_token(gate):
    gate.dial("n1")
    assert "has joined already" in gate.do(AdmitNode("n1", "another", "open"))


def test_a_node_that_was_forgotten_for_its_silence_keeps_its_credential(gate):
    gate.join("n1")
    for second in range(60):
        gate.leader.sessions.tick(second * SECOND)
    gate.do()
    gate.now_ns += 48 * HOUR
    gate.do(Invite("later", "later secret", 99 * HOUR))
    assert not gate.state.nodes
    assert "has joined already" in gate.do(AdmitNode("n1", "another", "later"))
    assert gate.dial("n1", gate.state.credentials["n1"]).is_welcome


def test_a_token_that_expired_or_was_revoked_admits_nobody_and_expels_nobody(gate):
    node = gate.join("n1")
    gate.do(Invite("short", "short secret", HOUR + 1), RevokeInvitation("open"))
    gate.now_ns += 1
    for invitation in ("open", "short"):
        assert "expired or was revoked" in gate.do(AdmitNode("n2", "new", invitation))
    assert not node.link.closed


def test_a_credential_opens_only_its_own_nodes_link(gate):
    first, second = gate.join("n1"), gate.join("n2")
    assert "given to another node" in refusal(gate.dial("n1", second.credential))
    assert not first.link.closed


def test_a_report_does_not_touch_another_nodes_allocation_or_volume(gate):
    gate.join("n1")
    gate.do(RegisterJob(job()), PutVolume(VolumeSpec(name="data", namespace="default")))
    (before,), (volume,) = gate.state.allocations, gate.state.volumes
    made = VolumeReport(id=volume.id, outcome="created", path="/elsewhere")
    failed = AllocationReport(id=before.id, status="failed", tasks={})
    gate.leader.sessions.receive(gate.join("n2"), Report(1, (failed,), volumes=(made,)))
    gate.do()
    assert [*gate.state.allocations, *gate.state.volumes] == [before, volume]


@pytest.mark.parametrize("expel", [RevokeNode, PurgeNode])
def test_an_expelled_node_loses_its_link_gets_no_order_and_stays_out(gate, expel):
    node = gate.join("n1")
    gate.do(RegisterJob(job()), Invite("earlier", "earlier secret", 2 * HOUR, node_id="n1"))
    node.link.take()
    gate.do(expel("n1"))
    assert (node.link.closed, node.link.sent) == (True, [])
    assert not gate.state.credential_with["of n1"]
    assert "is revoked" in refusal(gate.dial("n1", node.credential))
    assert "is revoked" in refusal(gate.dial("n1"))
    for invitation in ("open", "earlier", ""):
        assert "revoked" in gate.do(AdmitNode("n1", "again", invitation))


def test_a_token_for_one_node_replaces_its_credential_once(gate):
    old = gate.join("n1")
    gate.do(Invite("own", "own secret", 2 * HOUR, node_id="n1"))
    assert "for another node" in gate.do(AdmitNode("n2", "new", "own"))
    assert gate.join("n1", "new", "own").is_welcome
    assert old.link.closed
    assert "is revoked" in refusal(gate.dial("n1", old.credential))
    assert "expired or was revoked" in gate.do(AdmitNode("n1", "newer", "own"))


def test_the_first_authority_stands(gate):
    gate.do(FoundAuthority("first", "key", b""), FoundAuthority("second", "key", b""))
    assert [each.certificate for each in gate.state.authorities] == ["first"]


def test_a_servers_token_admits_one_server_which_may_ask_again_until_it_has_joined(gate):
    gate.do(Invite("once", "secret", 2 * HOUR, for_server=True))
    assert not gate.do(AdmitServer("once", "b:1"), AdmitServer("once", "b:1"))
    assert "was used by the server b:1" in gate.do(AdmitServer("once", "c:1"))
    assert "was used by the server b:1" in gate.do(AdmitServer("once", "c:1", has_joined=True))
    assert not gate.do(*[AdmitServer("once", "b:1", has_joined=True)] * 2)
    assert "was used by the server b:1" in gate.do(AdmitServer("once", "b:1"))


def test_a_servers_token_also_admits_one_node(gate):
    gate.do(Invite("once", "secret", 2 * HOUR, for_server=True))
    gate.do(AdmitServer("once", "b:1", has_joined=True))
    assert gate.join("n1", invitation="once").is_welcome
    assert "admits one node" in gate.do(AdmitNode("n2", "of n2", "once"))


def test_a_token_for_nodes_admits_no_server(gate):
    assert "is for nodes" in gate.do(AdmitServer("open", "b:1"))
