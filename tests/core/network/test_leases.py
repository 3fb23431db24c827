import pytest

from roost.model import commands
from roost.model.commands import Refused
from roost.model.network import SERVICE_POOL
from roost.server.assignments import assignments
from tests.core.network.lab import add_hosts, addresses, create, leases, tenant, whole_overlay
from tests.core.world import ONE_PER_NODE, job, ns, static_port


def serving(world):
    return {each.id for each in whole_overlay(world.state).members if each.serving}


@pytest.mark.parametrize("amnesia", ["restart", "restore_snapshot", "collect_garbage"])
def test_w1_every_lease_is_remembered(lab, amnesia):
    lab.deploy(tenant("first", count=4))
    getattr(lab, amnesia)()
    lab.deploy(tenant("second", count=4))
    assert addresses(lab, "first") + addresses(lab, "second") == leases(lab)
    assert (len(leases(lab)), lab.shortfall("second").queued) == (6, 2)


@pytest.mark.parametrize("missing", ["later", "ingress"])
def test_w2_creating_a_missing_network_wakes_its_waiters_in_that_step(lab, missing):
    lab.do(commands.DeleteNetwork("ingress"))
    lab.submit(tenant(networks=["later"]) if missing == "later" else tenant(ingress=80))
    assert f'The network "{missing}" does not exist' in lab.why()
    lab.step(commands.PutNetwork(missing))
    assert len(lab.live()) == 1


def test_w3_a_freed_address_goes_to_the_most_urgent_waiter_in_that_step(lab):
    first = lab.deploy(tenant("batch", type="batch", Update=None, count=9))[0]
    lab.submit(tenant("urgent", priority=55))
    lab.step(lab.report_of(first, "complete"))
    assert (addresses(lab, "urgent"), len(lab.live("batch"))) == (["10.200.0.1"], 5)


def test_w4_an_allocation_gets_everything_or_nothing(lab):
    create(lab, "tiny", "10.201.0.0/30")
    lab.deploy(tenant("hog", ["tiny"], count=2))
    lab.submit(tenant(networks=["app", "tiny"], service="web", ingress=80))
    lab.submit(tenant("huge", memory=10**7))
    assert leases(lab) == leases(lab, "ingress") == leases(lab, SERVICE_POOL) == []
    assert not lab.state.publications
    lab.stop("hog")
    lab.settle()
    assert [each.network for each in lab.live()[0].attachments] == ["app", "tiny", "ingress"]


@pytest.mark.parametrize("how", ["stop", "purge", "scale"])
def test_f1_being_told_to_stop_frees_nothing(lab, how):
    old = lab.deploy(tenant(count=6))
    lab.scale(0) if how == "scale" else lab.stop(purge=how == "purge")
    lab.submit(tenant("late"))
    lab.collect_garbage()
    assert (lab.live("late"), len(leases(lab))) == ([], 6)
    lab.report("complete", old[2])
    assert addresses(lab, "late") == ["10.200.0.3"]


def test_f1_history_has_no_addresses_and_one_that_never_started_frees_its_own(lab):
    (first,) = lab.deploy(tenant())
    lab.submit(tenant(release=2))
    lab.stop()
    assert leases(lab) == ["10.200.0.1"]
    lab.report("complete", first)
    assert (leases(lab), [each.attachments for each in lab.allocations()]) == ([], [(), ()])


def test_f5_the_address_that_has_been_free_longest_is_reused_first(lab):
    old = lab.deploy(tenant("batch", type="batch", Update=None, count=5))
    for slot in 3, 0, 4:
        lab.report("complete", old[slot])
    lab.plan(tenant(count=3))
    lab.restore_snapshot()
    lab.submit(tenant(count=4))
    assert addresses(lab) == ["10.200.0.6", "10.200.0.4", "10.200.0.1", "10.200.0.5"]


def test_a_full_network_can_be_updated_and_no_waiter_takes_a_replicas_address(lab):
    lab.deploy(tenant(count=6))
    before = addresses(lab)
    lab.submit(tenant("waiter", priority=55))
    lab.submit(tenant(count=6, release=2, Update={"MaxParallel": 2}))
    while lab.obey():
        members = [each.attachments[0].address for each in whole_overlay(lab.state).members]
        assert len(members) == len(set(members))
    assert (lab.versions_of(), addresses(lab), lab.live("waiter")) == ([1] * 6, before, [])


def test_an_heir_does_not_start_on_an_address_whose_holder_is_lost(world):
    add_hosts(world, "n1")
    create(world, subnet="10.200.0.0/30")
    world.deploy(tenant(count=2))
    add_hosts(world, "n2")
    world.set_eligible("n1", False)
    world.submit(tenant(count=2, release=2))
    heirs = world.live()
    world.silence("n1")
    assert [world.fresh(each).observed.status for each in heirs] == ["complete"] * 2
    assert (world.live(), len(leases(world, state="quarantined"))) == ([], 2)


def test_a_node_that_cannot_join_an_overlay_gets_no_such_work(world):
    world.add_nodes("plain")
    create(world)
    world.submit(tenant())
    world.submit(job("bridged", Networks=[{"Mode": "bridge"}]))
    assert "Node plain: missing overlay networking" in world.why()
    assert "Node plain: missing bridge networking" in world.why("bridged")


def test_a_service_keeps_its_address_through_updates_and_failures_and_then_gives_it_back(lab):
    lab.deploy(tenant(service="web", ingress=0))
    before = leases(lab, SERVICE_POOL), lab.live()[0].published
    lab.fail(*lab.deploy(tenant(service="web", ingress=0, release=2)))
    lab.wait("5s")
    assert (leases(lab, SERVICE_POOL), lab.live()[0].published) == before
    lab.stop()
    lab.settle()
    assert (leases(lab, SERVICE_POOL), len(lab.state.publications)) == ([], 0)


def test_a_name_is_scoped_to_its_network_and_can_change_in_place(lab):
    create(lab, "other", "")
    (first,) = lab.deploy(tenant(service="db"))
    lab.deploy(tenant("twin", ["other"], service="db"))
    lab.deploy(tenant(service="Store"))
    names = {(each.network, each.name) for each in whole_overlay(lab.state).services}
    assert (names, lab.live()[0].id) == ({("app", "store"), ("other", "db")}, first.id)


def test_a_replica_joins_the_balancer_when_it_is_ready(lab):
    lab.submit(tenant(service="web"))
    lab.report("running", *lab.live(), ready=False)
    assert (serving(lab), "sent no connections" in lab.why()) == (set(), True)
    lab.report("running", *lab.live())
    assert serving(lab) == {lab.live()[0].id}


@pytest.mark.parametrize("slow_peer", [False, True])
def test_a_replica_leaves_the_balancer_on_every_node_before_it_is_stopped(lab, slow_peer):
    (replica,) = lab.deploy(tenant(service="web"))
    lab.stop()
    lab.acknowledge("n1", "n2")
    assert (serving(lab), lab.fresh(replica).withdrawn_index > 0) == (set(), True)
    lab.wait("5s") if slow_peer else lab.acknowledge("n3")
    assert lab.fresh(replica).withdrawn_index == 0


@pytest.mark.parametrize("first", ["ingress", "host"])
def test_an_ingress_port_clashes_with_any_other_use_of_it_by_name(lab, first):
    lab.submit(
        tenant("holder", ingress=80)
        if first == "ingress"
        else job("holder", Networks=static_port(80))
    )
    rivals = [tenant(ingress=80)] + [job(Networks=static_port(80))] * (first == "ingress")
    for rival in rivals:
        with pytest.raises(Refused, match="port 80 is taken: job holder"):
            lab.submit(rival)


def test_an_ingress_port_passes_on_once_its_last_holder_has_ended(lab):
    lab.deploy(tenant("old", ingress=80))
    lab.stop("old")
    lab.submit(tenant(ingress=80))
    assert "still held by job old" in lab.why()
    lab.settle()
    assert [each.job for each in lab.state.publications] == ["default/web"]


@pytest.mark.parametrize(
    ("subnet", "cause"),
    [
        ("10.200.0.0/24", 'network "app"'),
        ("10.207.3.0/24", 'network "ingress"'),
        ("198.19.0.0/24", "cluster range"),
        ("192.0.2.0/24", 'node "n1"'),
        ("127.1.0.0/24", "loopback"),
        ("10.1.0.0/31", "too small"),
        ("10.0.0.0/8", "too large"),
        ("10.1.0.7/24", "did you mean 10.1.0.0/24"),
        ("fd00::/64", "not an IPv4 subnet"),
    ],
)
def test_a_bad_subnet_is_refused_naming_the_other_party(lab, subnet, cause):
    with pytest.raises(Refused, match=cause):
        create(lab, "new", subnet)


def test_automatic_subnets_step_around_those_that_are_taken(lab):
    create(lab, "given", "10.208.5.0/24")
    for name in "ab":
        create(lab, name, "")
    assert [lab.state.networks[name].subnet for name in "ab"] == ["10.208.0.0/22", "10.208.8.0/22"]
    assert len({each.vni for each in lab.state.networks}) == len(lab.state.networks)


def test_a_network_in_use_is_not_removed(lab):
    lab.deploy(tenant())
    lab.stop()
    with pytest.raises(Refused, match="in use by job web"):
        lab.do(commands.DeleteNetwork("app"))
    lab.settle()
    lab.do(commands.DeleteNetwork("app"))
    assert not lab.state.leases_in_pool["app"]


def test_moby_35849_a_published_replica_runs_on_a_slash_30_and_a_third_is_told_why(lab):
    create(lab, "tiny", "10.201.0.0/30")
    lab.deploy(tenant(networks=["tiny"], service="web", ingress=80))
    lab.deploy(tenant("more", ["tiny"], count=2))
    assert len(lab.live()) == 1
    assert lab.why("more") == (
        'The network "tiny" (10.201.0.0/30) is full. '
        "It has 2 addresses: 1 held by job more, 1 held by job web."
    )


def test_swarmkit_3230_removing_a_stack_while_it_stops_leaks_nothing(lab):
    lab.deploy(tenant("resident"))
    for _ in range(10):
        create(lab, "own", "")
        lab.deploy(tenant(networks=["own", "app"], service="web", count=2))
        lab.stop()
        lab.stop(purge=True)
        lab.settle()
        lab.do(commands.DeleteNetwork("own"))
        assert (len(leases(lab)), leases(lab, SERVICE_POOL)) == (1, [])


def test_moby_33795_a_new_leader_gives_no_service_address_twice(lab):
    for name in "abc":
        lab.deploy(tenant(name, service=name))
        lab.restart()
    assert len({each.address for each in whole_overlay(lab.state).services}) == 3


def test_moby_40989_a_task_that_exited_by_itself_leaves_no_address_in_use(lab):
    lab.fail(*lab.deploy(tenant(RestartPolicy={"Attempts": 1, "Interval": ns("1h")})))
    lab.wait("5s")
    lab.scale(3)
    assert sorted(addresses(lab)) == leases(lab) == ["10.200.0.2", "10.200.0.3", "10.200.0.4"]


def test_moby_35548_the_balancer_lists_exactly_the_live_tasks_after_a_node_dies(lab):
    victim, survivor = lab.deploy(
        tenant(service="web", ingress=80, count=2, Constraints=ONE_PER_NODE)
    )
    lab.silence(victim.node_id)
    assert serving(lab) == {survivor.id}
    lab.settle()
    members = whole_overlay(lab.state).members
    assert {each.id for each in members} == serving(lab) == {each.id for each in lab.live()}


def test_an_ingress_port_and_a_nodes_dynamic_port_never_coincide(world):
    world.add_nodes("n1", bridge=True, overlay=True, min_dynamic_port=80, max_dynamic_port=80)
    create(world)
    dynamic = {"Networks": [{"DynamicPorts": [{"Label": "any"}]}]}
    world.deploy(job("first", **dynamic))
    world.submit(tenant(ingress=80))
    assert "Port 80 is held by job first on node n1" in world.why()
    world.stop("first")
    world.settle()
    world.submit(job("second", **dynamic))
    assert (len(world.live()), world.live("second")) == (1, [])
    world.stop()
    world.settle()
    assert len(world.live("second")) == 1


def test_a_finished_batch_job_gives_its_ingress_port_back(lab):
    lab.report("complete", *lab.deploy(tenant(type="batch", Update=None, ingress=0, service="x")))
    assert (len(lab.state.publications), leases(lab, SERVICE_POOL)) == (0, [])


def test_a_replica_that_was_ready_a_moment_ago_is_withdrawn_too(lab):
    (replica,) = lab.deploy(tenant(service="web"))
    lab.do(lab.report_of(replica, "running", ready=False), commands.StopJob("default/web"))
    assert lab.fresh(replica).withdrawn_index


@pytest.mark.parametrize("listened", [True, False])
def test_a_successor_must_be_ready_to_be_healthy_if_its_predecessor_ever_was(lab, listened):
    lab.submit(tenant(service="web", Update={}))
    lab.report("running", *lab.live(), healthy=True, ready=listened)
    lab.submit(tenant(service="web", Update={}, release=2))
    (assignment,) = assignments(lab.state, None, lab.live()).changed
    assert assignment.watch.needs_ready is listened
