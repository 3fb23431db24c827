"""Ports by protocol and by range, and those that a machine serves itself."""

import pytest
from msgspec.structs import replace

from roost.model import commands
from roost.model.ports import HostPort
from tests.core.network.lab import add_hosts
from tests.core.world import NO_DEPLOYMENT, World, ids, job

BOTH_MODES = pytest.mark.parametrize("where", ["ingress", "default"])


@pytest.fixture
def world():
    world = World()
    add_hosts(world, "n1")
    return world


def publisher(name, number=53, protocol="", ports=1, where="ingress", port=(), **options):
    port = {"Label": "p", "Value": number, "Protocol": protocol, "Count": ports, **dict(port)}
    network = {"Mode": "bridge", "ReservedPorts": [port | {"HostNetwork": where}]}
    return job(name, Networks=[network], **{"Update": NO_DEPLOYMENT} | options)


def held(allocation):
    return [str(each.span) for each in (*allocation.ports, *allocation.published)]


@BOTH_MODES
def test_tcp_and_udp_of_one_number_may_go_to_different_jobs(world, where):
    for protocol in ("tcp", "udp"):
        (only,) = world.deploy(publisher(protocol, protocol=protocol, where=where))
        assert held(only) == [f"53/{protocol}"]


@BOTH_MODES
def test_no_other_job_gets_a_port_within_an_ingress_range(world, where):
    world.deploy(publisher("pbx", 10000, "udp", 10001))
    with pytest.raises(commands.Refused, match="port 15000/udp is taken: job pbx"):
        world.submit(publisher("late", 15000, where=where))
    assert world.deploy(publisher("tcp", 15000, "tcp", where=where))
    assert world.deploy(publisher("beyond", 20001, where=where))


def test_a_range_is_one_record_which_goes_with_its_job(world):
    world.deploy(publisher("pbx", 10000, "udp", 10001, count=2))
    assert [str(each.span) for each in world.state.publications] == ["10000-20000/udp"]
    world.stop("pbx")
    world.settle()
    assert not world.state.publications


@BOTH_MODES
def test_a_dynamic_port_avoids_a_range(world, where):
    world.deploy(publisher("wide", 20000, ports=12000, where=where))
    (only,) = world.deploy(job(Networks=[{"DynamicPorts": [{"Label": "http"}]}]))
    assert held(only) == ["32000"]


def test_a_mapped_port_is_not_shared_by_ignoring_collisions(world):
    world.deploy(publisher("first", where="default"))
    world.submit(publisher("second", where="default", port={"IgnoreCollision": True}))
    assert world.live("second") == []


@BOTH_MODES
def test_a_protocol_is_closed_without_a_restart_and_is_then_free(world, where):
    before = world.deploy(publisher("dns", where=where))
    after = world.deploy(publisher("dns", protocol="udp", where=where))
    assert (ids(after), held(after[0])) == (ids(before), ["53/udp"])
    assert world.deploy(publisher("other", protocol="tcp", where=where))


@pytest.mark.parametrize("kind", ["service", "system"])
def test_a_protocol_that_another_job_has_on_the_node_is_not_gained_in_place(world, kind):
    world.deploy(publisher("other", protocol="tcp", where="default"))
    world.deploy(publisher("dns", protocol="udp", where="default", type=kind))
    world.deploy(publisher("dns", where="default", type=kind))
    assert all(held(each) == ["53/udp"] for each in world.live("dns"))


def listens(world, name, *ports):
    node = world.state.nodes[name].fingerprint
    world.do(commands.RegisterNode(replace(node, port_conflicts=ports)))


def test_why_names_each_port_and_node_that_the_machine_keeps(world):
    add_hosts(world, "n2", "n3")
    world.deploy(publisher("dns", protocol="udp"))
    world.deploy(publisher("other", protocol="tcp"))
    for name in ("n1", "n3"):
        listens(world, name, HostPort(53, "udp", "127.0.0.53"))
    (warning,) = world.explain("dns").warnings
    assert warning.startswith("Port 53/udp does not lead to it at 127.0.0.53 on nodes n1, n3,")
    assert world.explain("other").warnings == ()


def test_a_port_of_the_node_is_in_conflict_only_on_its_node_and_address(world):
    world.deploy(publisher("git", 22, where="default"))
    add_hosts(world, "n2")
    listens(world, "n2", HostPort(22, "tcp"))
    listens(world, "n1", HostPort(22, "tcp", "127.0.0.1"))
    assert world.explain("git").warnings == ()
    listens(world, "n1", HostPort(22, "tcp"))
    assert "Port 22/tcp does not lead to it on node n1," in world.explain("git").warnings[0]


@pytest.mark.parametrize("kind", ["service", "batch", "system"])
def test_one_that_cannot_begin_for_a_machines_port_moves_or_waits_without_failing(world, kind):
    world.submit(publisher("git", 22, where="default", type=kind))
    (first,) = world.live("git")
    listens(world, "n1", HostPort(22, "tcp"))
    world.settle()
    assert (world.live("git"), world.fresh(first).observed.status) == ([], "complete")
    assert "Node n1: a program of the machine listens on port 22/tcp" in world.why("git")
    listens(world, "n1")
    assert world.nodes_of("git") == ["n1"]


def test_a_task_that_binds_its_port_itself_is_not_kept_from_it(world):
    listens(world, "n1", HostPort(22, "tcp"))
    assert world.deploy(job(Networks=[{"ReservedPorts": [{"Label": "ssh", "Value": 22}]}]))


def test_a_mapped_port_waits_in_a_cluster_without_nodes():
    world = World()
    world.submit(publisher("dns", where="default"))
    assert "None is ready" in world.why("dns")
