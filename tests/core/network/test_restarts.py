"""A node that is about to restart a task is told when no balancer leads to it."""

import pytest
from msgspec.structs import replace

from roost.server.assignments import assignments, concerns_node
from tests.core.network.lab import tenant
from tests.core.network.test_leases import serving


def withdraw(lab, replica, name):
    command = lab.report_of(replica, "running", ready=False)
    lab.do(replace(command, reports=(replace(command.reports[0], withdrawal=name),)))


def told(lab, replica):
    [assignment] = assignments(lab.state, None, [lab.fresh(replica)]).changed
    return assignment.order, assignment.withdrawal_done


@pytest.mark.parametrize("slow_peer", [False, True])
def test_a_replica_leaves_the_balancer_on_every_node_before_it_restarts(lab, slow_peer):
    (replica,) = lab.deploy(tenant(service="web"))
    for name in (7, 8):
        withdraw(lab, replica, name)
        lab.acknowledge("n1", "n2")
        waiting = lab.fresh(replica)
        assert (serving(lab), told(lab, replica)) == (set(), ("run", 0))
        lab.wait("5s") if slow_peer else lab.acknowledge("n3")
        assert concerns_node(waiting, lab.fresh(replica))
        withdraw(lab, replica, name)  # A repeat begins no new wait.
        assert told(lab, replica) == ("run", name)
        lab.report("running", replica)
        assert serving(lab) == {replica.id}


def test_one_that_no_balancer_leads_to_is_answered_at_once(lab):
    (replica,) = lab.deploy(tenant())
    withdraw(lab, replica, 7)
    assert told(lab, replica) == ("run", 7)
