"""What `why` says of a node's firewall, and of a fault in its network."""

import pytest
from msgspec.structs import replace

from roost.model import commands
from roost.model.firewall import Firewall
from roost.model.ports import PortRange
from tests.core.network.lab import add_hosts
from tests.core.network.test_ports import publisher
from tests.core.world import World, job


@pytest.fixture
def world():
    world = World()
    add_hosts(world, "n1")
    return world


def says(world, name, **facts):
    world.do(commands.RegisterNode(replace(world.state.nodes[name].fingerprint, **facts)))


def test_an_ingress_port_is_named_with_each_firewalls_own_command(world):
    add_hosts(world, "n2", "n3", "n4")
    world.deploy(publisher("db", 5432, "tcp"))
    says(world, "n1", firewall=Firewall("ufw"))
    says(world, "n2", firewall=Firewall("ufw", (PortRange(5432, 5432, "udp"),)))
    says(world, "n3", firewall=Firewall("firewalld", zone="work"))
    says(world, "n4", firewall=Firewall("ufw", (PortRange(5000, 6000, "tcp"),)))
    firewalld, ufw = world.explain("db").warnings
    assert ufw == (
        "Port 5432/tcp is closed by ufw on nodes n1, n2. To let callers in, run: ufw allow 5432/tcp"
    )
    assert firewalld.endswith("firewall-cmd --zone=work --add-port=5432/tcp --permanent")


def test_a_port_of_a_node_is_named_only_there_and_not_on_loopback(world):
    world.deploy(publisher("git", 22, where="default"))
    world.deploy(publisher("inner", 23, where="loopback"))
    add_hosts(world, "n2")
    says(world, "n2", firewall=Firewall("ufw"))
    assert world.explain("git").warnings == ()
    says(world, "n1", firewall=Firewall("ufw"))
    assert (
        "on node n1. To let callers in, run: ufw allow 22/tcp" in world.explain("git").warnings[0]
    )
    assert world.explain("inner").warnings == ()


def test_dynamic_ports_are_opened_together(world):
    says(world, "n1", firewall=Firewall("ufw"))
    world.deploy(job("web", count=3, Networks=[{"DynamicPorts": [{"Label": "http"}]}]))
    (warning,) = world.explain("web").warnings
    assert warning.endswith("ufw allow 20000:32000/tcp")


def test_a_range_is_open_only_if_all_of_it_is():
    firewall = Firewall("ufw", (PortRange(10, 19, "udp"), PortRange(20, 29, "udp")))
    assert not firewall.closes(PortRange(10, 29, "udp"))
    assert firewall.closes(PortRange(10, 30, "udp"))


def test_a_broken_network_is_told_to_those_who_use_it(world):
    world.deploy(publisher("db", where="default"))
    world.deploy(job("plain"))
    says(world, "n1", network_fault="nft failed")
    assert world.explain("db").warnings == ("The network is broken on node n1: nft failed.",)
    assert world.explain("plain").warnings == ()
    says(world, "n1", network_fault="")
    assert [each.message for each in world.state.nodes["n1"].events[-2:]] == [
        "Node's network is broken: nft failed",
        "Node's network works again",
    ]
