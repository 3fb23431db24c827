import pytest

from roost.model.messages import (
    PROTOCOL_VERSION,
    AllocationReport,
    Assignments,
    Resync,
    Stamp,
    VolumeReport,
    Welcome,
)
from roost.model.record import SECOND
from roost.protocol.heartbeat_timeouts import TAKEOVER_GRACE_NS, HeartbeatTimeouts
from roost.protocol.node_session import MAX_REPORT_ALLOCATIONS, NodeSession, Verdict, ping_policy
from tests.node.samples import NODE


def message(index, since=None, cluster="c", epoch=1, term=2):
    return Assignments(stamp=Stamp(cluster, epoch, term, index), since=since)


def report(id, status="running"):
    return AllocationReport(id=id, status=status, tasks={})


@pytest.fixture
def session():
    session = NodeSession()
    assert session.hello(NODE).cluster_id == ""
    assert session.judge(message(10)).apply
    return session


@pytest.mark.parametrize(
    ("full_list", "applies"),
    [
        pytest.param(message(10), True, id="the same again"),
        pytest.param(message(9), False, id="an older index"),
        pytest.param(message(99, term=1), False, id="a deposed leader"),
        pytest.param(message(1, epoch=2, term=1), True, id="a restored snapshot"),
        pytest.param(message(99, cluster="new", epoch=9), False, id="another cluster"),
    ],
)
def test_a_node_never_steps_back_in_history(session, full_list, applies):
    verdict = session.judge(full_list)
    assert (verdict.apply, bool(verdict.complaint)) == (applies, not applies)
    assert session.stamp == (full_list.stamp if applies else message(10).stamp)


def test_changes_apply_in_sequence_and_a_repeat_is_ignored(session):
    assert session.judge(message(12, since=10)).apply
    assert session.judge(message(12, since=10)) == Verdict()
    assert session.judge(message(15, since=12)).apply
    assert session.next_message() is None


def test_a_gap_asks_once_for_a_full_list_and_nothing_applies_until_then(session):
    assert not session.judge(message(14, since=12)).apply
    assert session.next_message() == Resync()
    assert not session.judge(message(12, since=10)).apply
    assert session.next_message() is None
    assert session.judge(message(14)).apply
    assert session.judge(message(15, since=14)).apply


def test_a_new_link_names_the_cluster_and_begins_with_a_full_list(session):
    assert session.hello(NODE).cluster_id == "c"
    assert not session.judge(message(12, since=10)).apply


def test_a_node_leaves_another_cluster_or_an_older_protocol(session):
    assert session.objection(Welcome(PROTOCOL_VERSION, "c", 1)) == ""
    assert "new data folder" in session.objection(Welcome(PROTOCOL_VERSION, "other", 1))
    assert "upgrade servers" in session.objection(Welcome(PROTOCOL_VERSION - 1, "c", 1))


def test_the_newest_unacknowledged_reports_are_repeated_on_the_next_link(session):
    session.report([report("a"), report("b"), report("c")])
    first = session.next_message()
    session.report([report("b", "failed"), report("c", "pending")])
    session.next_message()
    session.acknowledge(first.sequence)
    session.report([report("c", "complete")])
    session.hello(NODE)
    assert session.next_message().allocations == (report("b", "failed"), report("c", "complete"))
    assert session.next_message() is None


def test_many_reports_go_in_several_messages(session):
    session.report(report(str(n)) for n in range(MAX_REPORT_ALLOCATIONS + 1))
    sizes = [len(each.allocations) for each in iter(session.next_message, None)]
    assert sizes == [MAX_REPORT_ALLOCATIONS, 1]


def test_a_volumes_report_is_repeated_on_each_link_until_it_is_acknowledged(session):
    volumes = (VolumeReport("v", "deleted"),)
    session.report((), volumes)
    assert session.next_message().volumes == volumes
    session.hello(NODE)
    again = session.next_message()
    assert again.volumes == volumes
    session.acknowledge(again.sequence)
    session.hello(NODE)
    assert session.next_message() is None


def test_the_newest_applied_overlay_is_said_once():
    session = NodeSession()
    for index in (1, 2):
        session.report((), applied=Stamp("c", 0, 1, index))
    assert session.next_message().applied.index == 2
    assert session.next_message() is None


@pytest.mark.parametrize("timeout_s", [0.1, 1, 4, 20, 3600])
def test_a_frozen_leader_is_left_in_half_the_time_that_the_next_allows(timeout_s):
    heartbeat_s = HeartbeatTimeouts(int(timeout_s * SECOND), (), 0).heartbeat_interval_ns / SECOND
    watch = ping_policy(heartbeat_s, has_others=True)
    assert watch.ping_interval_s < watch.patience_s < (timeout_s + TAKEOVER_GRACE_NS / SECOND) / 2
