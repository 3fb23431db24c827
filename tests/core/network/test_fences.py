import pytest

from roost.model import commands
from roost.model.network import NODE_POOL
from tests.core.network.lab import add_hosts, addresses, create, fenced, leases, tenant
from tests.core.world import World, disconnect, on, prefers, retry


@pytest.fixture
def full(lab):
    """The network is full, and "web" has 10.200.0.1 on n1."""
    lab.deploy(tenant(Affinities=prefers("n1")))
    lab.deploy(tenant("hog", count=5, Constraints=on("n2")))
    return lab


def test_f2_a_lost_nodes_address_is_quarantined_until_the_node_says_that_it_ended(lab):
    (old,) = lab.deploy(tenant())
    lab.silence("n1")
    lab.stop(purge=True)
    lab.settle()
    lab.revive("n1")
    lab.report("running", old)
    lab.collect_garbage()
    assert (leases(lab, state="quarantined"), fenced(lab)) == (["10.200.0.1"], [])
    lab.report("complete", old)
    assert leases(lab, state="quarantined") == leases(lab) == []
    assert not lab.state.allocations


def test_f2_within_lost_after_an_address_is_simply_held(lab):
    lab.deploy(tenant(Disconnect=disconnect(), count=6, Constraints=on("n1")))
    lab.submit(tenant("waiter"))
    lab.silence("n1")
    lab.settle()
    assert (len(leases(lab)), fenced(lab), lab.live("waiter")) == (6, [], [])


def test_f3_a_full_pool_takes_an_address_back_once_every_peer_has_applied_the_fence(full):
    before = full.state.index
    full.silence("n1")
    assert (fenced(full), "1 quarantined" in full.why()) == (["n1"], True)
    full.do(commands.NoteApplied(before))
    full.do(commands.NoteApplied(full.state.index, {"n3": before}))
    full.restart()
    assert full.live() == []
    full.step(commands.NoteApplied(full.state.index, {"n1": before}))
    assert addresses(full) == ["10.200.0.1"]


def test_f3_a_silent_peer_delays_it_until_that_is_fenced_too(full):
    full.silence("n1")
    full.acknowledge("n2")
    assert full.live() == []
    full.silence("n3")
    full.acknowledge("n2")
    assert (fenced(full), addresses(full)) == (["n1", "n3"], ["10.200.0.1"])


def test_f3_a_purge_fences_a_node_and_in_the_end_frees_its_own_address_too(lab):
    lab.deploy(tenant())
    lab.do(commands.PurgeNode("n1"))
    assert (fenced(lab), leases(lab, state="quarantined")) == (["n1"], ["10.200.0.1"])
    lab.acknowledge()
    assert (leases(lab, state="quarantined"), len(leases(lab, NODE_POOL))) == ([], 2)
    assert [peer.node_id for peer in lab.state.peers] == ["n2", "n3"]


def test_f4_a_returning_node_is_let_in_only_once_it_has_applied_the_present(full):
    full.silence("n1")
    full.acknowledge()
    stale = full.state.index
    full.revive("n1")
    full.do(commands.NoteApplied(full.state.index, {"n1": stale}))
    assert fenced(full) == ["n1"]
    full.acknowledge("n1")
    assert fenced(full) == []


def test_f4_a_new_peer_and_every_peer_after_a_restore_begin_fenced(lab):
    lab.add_nodes("n4", overlay=True)
    assert fenced(lab) == ["n4"]
    lab.do(commands.BeginTerm("", restored=True))
    assert fenced(lab) == ["n1", "n2", "n3", "n4"]


@pytest.mark.parametrize("peers_answer", [True, False])
def test_f6_a_quarantine_ends_after_a_day_by_a_stored_deadline(lab, peers_answer):
    lab.deploy(tenant())
    lab.silence("n1")
    lab.wait("22h")
    lab.restore_snapshot()
    assert fenced(lab) == []
    lab.wait("1h59m")
    if peers_answer:
        lab.acknowledge()
    assert (fenced(lab), len(leases(lab, state="quarantined"))) == (
        ["n1"],
        0 if peers_answer else 1,
    )
    lab.wait("1m")
    assert leases(lab, state="quarantined") == []


def test_an_acknowledgement_that_nothing_awaits_is_not_written(lab):
    lab.deploy(tenant())
    assert lab.step(commands.NoteApplied(lab.state.index)).batch is None


def test_moby_33619_both_services_return_in_full_once_the_server_is_heard_again(world):
    add_hosts(world, "n1", "n2")
    create(world, subnet="10.200.0.0/26")
    old = [each for name in "ab" for each in world.deploy(tenant(name, service=name, count=20))]
    world.silence("n1", "n2")
    world.revive("n1")
    world.revive("n2")
    world.step(*(world.report_of(each, "complete") for each in old))
    assert (len(world.live("a")), len(world.live("b")), len(leases(world))) == (20, 20, 40)


def test_a_node_that_the_cluster_range_has_no_address_for_gets_no_overlay_work():
    world = World(founding=commands.BeginTerm("", "198.18.0.0/28"))
    add_hosts(world, *(f"n{number}" for number in range(7)))
    create(world)
    world.submit(tenant(Constraints=on("n6")))
    assert (world.live(), len(world.state.peers)) == ([], 6)
    assert "no address left" in world.state.nodes["n6"].fingerprint.network_note


def test_f4_a_returning_peer_must_also_apply_a_fence_that_went_up_meanwhile(full):
    full.add_nodes("n4", overlay=True)
    joined = full.state.index
    full.silence("n1")
    full.acknowledge("n2", "n3")
    full.do(commands.NoteApplied(full.state.index, {"n4": joined}))
    assert (addresses(full), fenced(full)) == (["10.200.0.1"], ["n1", "n4"])


def test_f3_work_that_began_to_wait_for_a_node_sets_off_a_fence_once_the_pool_is_empty(lab):
    lab.deploy(tenant("hog", count=5, Constraints=on("n2")))
    lab.submit(tenant("waiter", Constraints=on("absent")))
    lab.deploy(tenant("last", Constraints=on("n1"), ReschedulePolicy=retry("1h")))
    lab.silence("n1")
    lab.stop("last")
    assert lab.shortfall("waiter").networks == ("app",)
