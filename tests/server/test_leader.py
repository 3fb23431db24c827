"""A leader and its sessions. The tests play the journal, the clock and the nodes."""

from random import Random

import pytest
from msgspec.structs import replace

from roost.core.slices import at_once
from roost.model.commands import (
    BeginTerm,
    PurgeNode,
    Receipt,
    RegisterJob,
    SetEncryption,
    StopJob,
    Unavailable,
)
from roost.model.messages import (
    PROTOCOL_VERSION,
    Ack,
    AllocationReport,
    Assignments,
    Heartbeat,
    Hello,
    Refusal,
    Report,
    Resync,
    Welcome,
)
from roost.model.record import HOUR, MILLISECOND, SECOND
from roost.server.leader import Leader
from roost.server.sessions import RECORDS_PER_ACK, Session
from roost.state.committed import Committed
from tests.core.world import fingerprint, job

HELLO = Hello(PROTOCOL_VERSION, fingerprint("n1"))


class Wire:
    def __init__(self):
        self.sent, self.closed = [], False

    def send(self, message):
        self.sent.append(message)

    def close(self):
        self.closed = True

    def take(self):
        sent, self.sent = self.sent, []
        return sent


def prepare(leader):
    return at_once(leader.prepare(HOUR, sweep=False))


def confirm(leader, step):
    at_once(leader.announce(leader.adopt(step)))


@pytest.fixture
def state():
    return Committed()


@pytest.fixture
def leader(state):
    leader = Leader(state, Random(0), 16 * SECOND, 0)
    commit(leader, BeginTerm(""))
    return leader


@pytest.fixture
def node(leader):
    session = dial(leader)
    commit(leader)
    session.link.take()
    return session


def dial(leader, hello=HELLO):
    session = Session(Wire())
    leader.sessions.receive(session, hello)
    return session


def commit(leader, *commands):
    for command in commands:
        leader.commits.submit(command, lambda _: None)
    confirm(leader, prepare(leader))


def report(leader, state, node, status="running"):
    (allocation,) = state.allocations
    news = AllocationReport(id=allocation.id, status=status, tasks={})
    leader.sessions.receive(node, Report(7, (news,)))


def test_nothing_escapes_before_it_is_confirmed(leader, state, node):
    replies = []
    leader.commits.submit(RegisterJob(job()), replies.append)
    step = prepare(leader)
    leader.sessions.receive(node, Resync())
    assert [each.changed for each in node.link.take()] == [()]
    assert (replies, len(state.jobs)) == ([], 0)
    confirm(leader, step)
    (delta,) = node.link.take()
    assert list(map(type, replies)) == [Receipt]
    assert [each.order for each in delta.changed] == ["run"]
    assert list(delta.jobs.values()) == [job()]


def test_a_leader_that_resigns_refuses_what_it_began_and_hangs_up(leader, state, node):
    replies = []
    leader.commits.submit(RegisterJob(job()), replies.append)
    prepare(leader)
    leader.resign("the disk is full")
    assert list(map(type, replies)) == [Unavailable]
    assert (node.link.sent, node.link.closed, len(state.jobs)) == ([], True, 0)
    assert dial(leader).link.closed


def test_a_node_is_welcomed_once_it_is_registered(leader):
    session = dial(leader)
    step = prepare(leader)
    assert session.link.sent == []
    confirm(leader, step)
    assert list(map(type, session.link.sent)) == [Welcome, Assignments]


def test_a_passive_node_is_sent_no_assignments(leader, state):
    session = dial(leader, replace(HELLO, passive=True))
    commit(leader)
    commit(leader, RegisterJob(job()))
    assert (len(state.allocations), list(map(type, session.link.sent))) == (1, [Welcome])


def test_reports_of_a_large_cluster_share_steps_and_a_request_waits_for_none(leader, state, node):
    for number in range(99):
        dial(leader, replace(HELLO, fingerprint=fingerprint(f"m{number}")))
    commit(leader, RegisterJob(job()))
    report(leader, state, node)
    assert leader.idle_until_ns(HOUR + 1) == HOUR + 5 * MILLISECOND
    assert leader.idle_until_ns(HOUR + 5 * MILLISECOND) == leader.idle_until_ns(HOUR - 1) == 0
    leader.commits.submit(RegisterJob(job("other")), lambda _: None)
    assert leader.idle_until_ns(HOUR + 1) == 0


def test_a_lone_report_in_a_large_cluster_that_has_calmed_down_does_not_wait(leader, state, node):
    for number in range(99):
        dial(leader, replace(HELLO, fingerprint=fingerprint(f"m{number}")))
    commit(leader, RegisterJob(job()))
    for _ in range(3):
        commit(leader)
    report(leader, state, node)
    assert leader.idle_until_ns(HOUR + 1) == 0


def test_a_report_in_a_small_cluster_never_waits(leader, state, node):
    commit(leader, RegisterJob(job()))
    report(leader, state, node)
    assert leader.idle_until_ns(HOUR) == 0


def test_reports_are_acknowledged_together_once_committed_and_are_not_echoed(leader, state, node):
    commit(leader, RegisterJob(job()))
    node.link.take()
    for _ in range(RECORDS_PER_ACK):
        report(leader, state, node)
    step = prepare(leader)
    assert node.link.sent == []
    confirm(leader, step)
    assert node.link.sent == [Ack(7)]


def test_an_end_is_acknowledged_at_once_so_that_no_restored_server_hears_it_again(
    leader, state, node
):
    commit(leader, RegisterJob(job()))
    report(leader, state, node, "complete")
    commit(leader)
    assert Ack(7) in node.link.sent


def test_each_delta_names_the_one_before(leader, state, node):
    commit(leader, RegisterJob(job()))
    report(leader, state, node)
    commit(leader)
    commit(leader, StopJob("default/web"))
    run, stop = node.link.take()
    assert (stop.since, stop.changed[0].order) == (run.stamp.index, "stop")


def test_a_new_link_replaces_the_old_whose_reports_no_longer_count(leader, state, node):
    commit(leader, RegisterJob(job()))
    again = dial(leader)
    report(leader, state, node)
    leader.sessions.end(node)
    commit(leader)
    assert node.link.closed
    assert leader.sessions.link_to("n1") is again.link
    assert (again.link.sent[1].since, len(again.link.sent[1].changed)) == (None, 1)
    assert [each.observed.status for each in state.allocations] == ["pending"]


def test_silence_and_not_a_lost_link_marks_a_node_down(leader, state, node):
    leader.sessions.end(node)
    for second in range(1, 17):
        assert state.nodes["n1"].status == "ready"
        leader.sessions.tick(second * SECOND)
        commit(leader)
    assert state.nodes["n1"].status == "down"
    dial(leader)
    commit(leader)
    assert state.nodes["n1"].status == "ready"


def test_a_link_must_open_with_hello(leader):
    assert dial(leader, Heartbeat()).link.closed


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"protocol": PROTOCOL_VERSION + 1}, "upgrade the servers first"),
        ({"cluster_id": "other"}, "belongs to cluster other"),
        ({"fingerprint": fingerprint("")}, "no id"),
        ({"fingerprint": fingerprint("n1", memory=2**63)}, "memory is 9,223"),
        ({"fingerprint": fingerprint("n1", cpu=-1)}, "CPU is -1"),
        ({"fingerprint": fingerprint("n1", max_dynamic_port=70_000)}, "dynamic ports"),
    ],
)
def test_a_node_that_cannot_join_is_told_why(leader, state, change, reason):
    session = dial(leader, replace(HELLO, **change))
    commit(leader)
    (refusal,) = session.link.sent
    assert isinstance(refusal, Refusal)
    assert reason in refusal.reason
    assert (session.link.closed, len(state.nodes)) == (True, 0)


def test_a_node_that_asks_for_everything_between_slices_is_not_told_twice(leader, state, node):
    leader.commits.submit(RegisterJob(job()), lambda _: None)
    announcing = leader.announce(leader.adopt(prepare(leader)))
    leader.sessions.receive(node, Resync())
    list(announcing)
    (everything,) = node.link.take()
    assert (everything.since, len(everything.changed)) == (None, 1)


def test_a_node_without_wireguard_says_hello_again_once_encryption_is_off(leader, state):
    old = fingerprint("old", bridge=True, overlay=True, wireguard_key="")
    session = dial(leader, Hello(PROTOCOL_VERSION, old))
    commit(leader)
    assert (state.peers.get("old"), session.link.closed) == (None, False)
    commit(leader, SetEncryption(False))
    while leader.commits.waiting:
        commit(leader)
    assert (state.cluster.encryption, session.link.closed) == ("off", True)
    dial(leader, Hello(PROTOCOL_VERSION, old))
    commit(leader)
    assert state.peers.get("old")


def test_a_node_without_an_overlay_address_is_told_nothing_of_the_overlay(state):
    leader = Leader(state, Random(0), 16 * SECOND, 0)
    commit(leader, BeginTerm("", "198.18.0.0/28"))
    nodes = [fingerprint(f"n{number}", bridge=True, overlay=True) for number in range(7)]
    *_, last = [dial(leader, Hello(PROTOCOL_VERSION, each)) for each in nodes]
    commit(leader)
    assert not state.peers.get("n6")
    assert [each.overlay for each in last.link.take() if isinstance(each, Assignments)] == [None]

    commit(leader, PurgeNode("n0"))
    leader.sessions.receive(last, Heartbeat(nodes[-1]))
    commit(leader)

    (whole,) = (each for each in last.link.take() if isinstance(each, Assignments))
    assert (whole.since, [each.node_id for each in whole.overlay.peers]) == (None, ["n6"])
