from roost.protocol.leader_lease import LeaderLease


def test_a_leader_doubts_before_its_lease_can_have_run_out():
    tenure = LeaderLease(lease_ns=3000, asked_ns=100)
    assert tenure.is_sure(2700)
    assert not tenure.is_sure(3099)


def test_a_renewal_counts_from_when_it_was_asked_for_and_never_backwards():
    tenure = LeaderLease(lease_ns=3000, asked_ns=0)
    tenure.renewed(asked_ns=1000)
    tenure.renewed(asked_ns=500)
    assert tenure.is_sure(3600)
    assert not tenure.is_sure(4000)
    assert tenure.hopeless_ns == 7000
