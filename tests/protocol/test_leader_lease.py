from roost.model.record import SECOND
from roost.protocol.leader_lease import LeaderLease, ReadLease


def test_a_leader_doubts_before_its_lease_can_have_run_out():
    tenure = LeaderLease(lease_ns=3000, asked_ns=100, heartbeat_timeout_ns=SECOND)
    assert tenure.is_sure(2700)
    assert not tenure.is_sure(3099)


def test_a_renewal_counts_from_when_it_was_asked_for_and_never_backwards():
    tenure = LeaderLease(lease_ns=3000, asked_ns=0, heartbeat_timeout_ns=SECOND)
    tenure.renewed(asked_ns=1000)
    tenure.renewed(asked_ns=500)
    assert tenure.is_sure(3600)
    assert not tenure.is_sure(4000)
    assert tenure.hopeless_ns == 7000


def test_a_leader_in_doubt_lets_its_nodes_go_before_a_successor_would_miss_them():
    lease = LeaderLease(lease_ns=25 * SECOND, asked_ns=0, heartbeat_timeout_ns=20 * SECOND)
    assert lease.hopeless_ns == 25 * SECOND


def test_a_read_lease_counts_from_the_question_and_only_once_that_is_answered():
    lease = ReadLease(200)
    lease.asking(1000)
    assert not lease.covers(0)
    lease.confirmed()
    assert [lease.covers(arrived) for arrived in (0, 1179, 1180)] == [True, True, False]
    assert [lease.is_due(arrived) for arrived in (1089, 1090)] == [False, True]
