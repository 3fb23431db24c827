"""Ports on a node's named networks, and the bridge that images imply."""

import pytest
from msgspec.structs import replace

from roost.model import commands
from tests.core.world import job, on

LAN = {"lan": "10.1.0.5"}


def listening(name, *networks, number=80, **options):
    ports = [
        {"Label": f"p{at}", "Value": number, "HostNetwork": each}
        for at, each in enumerate(networks)
    ]
    kind = "ReservedPorts" if number else "DynamicPorts"
    return job(name, Networks=[{kind: ports}], **options)


def test_a_port_waits_for_a_node_on_its_network_and_takes_that_address(world):
    world.add_nodes("plain")
    world.submit(listening("web", "lan", number=0))
    assert (world.live(), "--host-network lan=" in world.why()) == ([], True)
    node = world.state.nodes["plain"].fingerprint
    world.do(commands.RegisterNode(replace(node, host_networks=LAN)))
    assert [port.address for port in world.live()[0].ports] == ["10.1.0.5"]


def test_a_reference_names_a_network_for_each_node(world):
    world.add_nodes("a", meta={"uplink": "lan"}, host_networks=LAN)
    world.add_nodes("b", meta={"uplink": "loopback"})
    world.add_nodes("c", meta={"uplink": "lan"})
    placed = world.deploy(listening("web", "${meta.uplink}", type="system"))
    assert {each.node_id: each.ports[0].address for each in placed} == {
        "a": "10.1.0.5",
        "b": "127.0.0.1",
    }


def test_a_number_can_be_held_once_on_each_address(world):
    world.add_nodes("a", host_networks=LAN | {"same": "192.0.2.1"})
    for network in ("default", "lan", "loopback"):
        assert len(world.deploy(listening(network, network, Constraints=on("a")))) == 1
    for network, holder in (("same", "default"), ("lan", "lan"), ("loopback", "loopback")):
        world.submit(listening("web", network, Constraints=on("a")))
        assert world.live() == []
        assert f"collision p0=80, held by job {holder}" in world.why()
    world.stop("loopback")
    world.settle()
    assert len(world.live()) == 1


def test_a_group_that_has_a_number_twice_needs_two_addresses(world):
    world.add_nodes("one", host_networks={"lan": "192.0.2.1"})
    world.submit(listening("web", "default", "lan"))
    assert "port 80 needs an address each for default and lan" in world.why()
    world.add_nodes("two", host_networks=LAN)
    assert world.nodes_of() == ["two"]


@pytest.mark.parametrize(("mode", "waits"), [(None, True), ("host", False), ("none", False)])
def test_an_image_needs_a_node_with_a_bridge_unless_it_has_a_mode(world, mode, waits):
    world.add_nodes("a", bridge=False)
    config = {"image": "web"} | ({"network_mode": mode} if mode else {})
    world.submit(job(driver="docker", task={"Config": config}, Constraints=on("a")))
    assert ("missing bridge networking" in world.why(), not world.live()) == (waits, waits)


def test_a_port_map_says_where_a_tasks_port_leads(world):
    world.add_nodes("a", bridge=True)
    resources = {"Networks": [{"DynamicPorts": [{"Label": "db"}]}]}
    task = {"Config": {"image": "redis", "port_map": [{"db": 6379}]}, "Resources": resources}
    world.submit(job(driver="docker", task=task))
    assert [(port.task, port.to) for port in world.live()[0].ports] == [("main", 6379)]
