"""Where packets go."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from roost.model.resources import PortLease
from tests.node.network.hosts import REFUSED, SILENCE, TCP, UDP, WORLD, who

pytestmark = pytest.mark.needs_root("nft", "ip")


@pytest.fixture(params=[0, 1], ids=["plain", "br_netfilter"])
def pair(request, hosts):
    """Two hosts. Docker turns `br_netfilter` on, and other machines lack it."""
    setting = "/proc/sys/net/bridge/bridge-nf-call-iptables"
    made = hosts.add("a"), hosts.add("b")
    for host in made if Path(setting).exists() else ():
        host.shell(f"echo {request.param} > {setting}")
    return made


def withdraw(hosts, name):
    hosts.members[name] = replace(hosts.members[name], serving=False)
    hosts.apply()


def test_a_service_address_reaches_every_replica_on_any_port_the_caller_too(hosts, pair):
    a, b = pair
    tasks = [
        hosts.place(f"t{n}", host, service="web", app=f"10.200.0.{n}")
        for n, host in enumerate((a, a, b), 1)
    ]
    hosts.apply()
    for task in tasks:
        task.serve(8000).serve(9000)
    for port, kind in ((8000, TCP), (9000, UDP)):
        answers = {tasks[0].ask(hosts.services["app", "web"], port, kind) for _ in range(60)}
        assert answers == {"t1", "t2", "t3"}


def test_a_replica_sees_its_callers_own_address(hosts, pair):
    a, b = pair
    web = hosts.place("web", a, service="web", app="10.200.0.1")
    callers = {
        f"10.200.0.{n}": hosts.place(f"c{n}", h, app=f"10.200.0.{n}") for n, h in ((2, a), (3, b))
    }
    hosts.apply()
    web.serve()
    for address, caller in callers.items():
        for target in ("10.200.0.1", hosts.services["app", "web"]):
            client = caller.connect(target)
            client.send(b"?")
            assert client.recv(99).decode() == f"web {address}"


def test_a_withdrawn_replica_keeps_its_connections_and_gets_no_new_one(hosts, pair):
    a, b = pair
    web = hosts.place("web", a, service="web", publish=80, app="10.200.0.1", ingress="10.207.0.1")
    caller = hosts.place("caller", b, app="10.200.0.2")
    hosts.apply()
    web.serve()
    routes = [(caller, hosts.services["app", "web"], 8000), (hosts.world, b.address, 80)]
    open_ones = [place.connect(address, port) for place, address, port in routes]
    withdraw(hosts, "web")
    assert [who(each) for each in open_ones] == ["web", "web"]
    for place, address, port in routes:
        assert place.ask(address, port) == REFUSED
        # The kernel limits how often it sends the ICMP that refuses a datagram.
        assert place.ask(address, port, UDP, wait_s=0.2) in (REFUSED, SILENCE)


def test_a_task_on_several_networks_asks_and_answers_on_each(hosts, pair):
    a, b = pair
    places = {"app": "10.200.0.1", "db": "10.201.0.1", "ingress": "10.207.0.1"}
    both = hosts.place("both", a, service="both", publish=80, **places)
    front = hosts.place("front", b, app="10.200.0.2")
    hosts.apply()
    back = hosts.place("back", b, service="later", db="10.201.0.2")
    hosts.apply()
    both.serve()
    back.serve()
    for kind in (TCP, UDP):
        assert front.ask(hosts.services["app", "both"], kind=kind) == "both"
        assert back.ask(hosts.services["db", "both"], kind=kind) == "both"
        assert both.ask(hosts.services["db", "both"], kind=kind) == "both"
        assert both.ask(hosts.services["db", "later"], kind=kind) == "back"
        assert hosts.world.ask(b.address, 80, kind) == "both"


def test_networks_are_kept_apart_and_closed_to_the_world(hosts, pair):
    a, b = pair
    web = hosts.place("web", a, service="web", app="10.200.0.1")
    strangers = [
        hosts.place("near", a, db="10.201.0.1"),
        hosts.place("far", b, db="10.201.0.2"),
        hosts.place("bridged", a, bridge="172.26.64.9"),
        hosts.world,
    ]
    hosts.apply()
    web.serve()
    hosts.world.shell(f"ip route add default via {a.address}")
    for each in strangers:
        assert each.is_cut_off_from("10.200.0.1")
        assert each.is_cut_off_from(hosts.services["app", "web"])


def test_an_ingress_port_answers_everybody_on_every_node(hosts, pair):
    a, b = pair
    web = hosts.place("web", a, publish=80, app="10.200.0.1", ingress="10.207.0.1")
    other = hosts.place("other", b, db="10.201.0.1")
    hosts.apply()
    web.serve()
    for kind in (TCP, UDP):
        for host in pair:
            assert host.ask("127.0.0.1", 80, kind) == "web"
            for caller in (hosts.world, a, b, web, other):
                assert caller.ask(host.address, 80, kind) == "web", (caller.name, host.name)


def test_members_of_ingress_are_reached_through_its_ports_alone(hosts, pair):
    a, b = pair
    web, near, far = (
        hosts.place(
            f"t{n}", host, publish=80 + n, bridge=f"172.26.64.{n + 1}", ingress=f"10.207.0.{n}"
        )
        for n, host in enumerate((a, a, b), 1)
    )
    hosts.apply()
    web.serve()
    assert hosts.world.ask(b.address, 81) == "t1"
    assert all(each.is_cut_off_from("10.207.0.1") for each in (near, far, a, b))
    for route in ("dev eth1", f"via {a.gateway} dev eth1 onlink"):
        near.shell(f"ip route replace 10.207.0.0/16 {route}")
        assert near.is_cut_off_from("10.207.0.1")


def test_a_udp_flow_leaves_a_replica_that_is_withdrawn(hosts, pair):
    a, b = pair
    old = hosts.place("old", a, service="dns", publish=53, app="10.200.0.1", ingress="10.207.0.1")
    caller = hosts.place("caller", b, app="10.200.0.3")
    early = hosts.world.connect(b.address, 53, UDP)
    b.shell("nft 'add table ip own; add chain ip own c { type filter hook input priority 0; }'")
    b.shell("nft add rule ip own c ct state new accept")
    assert who(early) == REFUSED
    hosts.apply()
    old.serve()
    flows = [early, caller.connect(hosts.services["app", "dns"], kind=UDP)]
    assert [who(each) for each in flows] == ["old", "old"]
    new = hosts.place("new", a, service="dns", publish=53, app="10.200.0.2", ingress="10.207.0.2")
    withdraw(hosts, "old")
    new.serve()
    assert [who(each) for each in flows] == ["new", "new"]


@pytest.mark.parametrize("mode", [{"bridge": "172.26.64.9"}, {"app": "10.200.0.1"}], ids=str)
def test_a_port_of_the_node_leads_to_the_tasks_own(hosts, pair, mode):
    a, b = pair
    web = hosts.place("web", a, ports=(PortLease("http", 20000, 8000),), **mode)
    neighbour = hosts.place("neighbour", a, app="10.200.0.2")
    hosts.apply()
    web.serve()
    for caller in (hosts.world, a, web, neighbour):
        assert [caller.ask(a.address, 20000, kind) for kind in (TCP, UDP)] == ["web", "web"]
    assert hosts.world.ask(b.address, 20000) == REFUSED


def test_a_fence_ends_all_traffic_with_a_node_and_its_address_can_move(hosts, pair):
    a, b = pair
    target, old = (
        hosts.place("target", a, app="10.200.0.1"),
        hosts.place("old", b, app="10.200.0.2"),
    )
    hosts.apply()
    listener = target.socket(UDP)
    listener.bind(("", 8000))
    flow = old.connect("10.200.0.1", kind=UDP)
    flow.send(b"before")
    assert listener.recv(99) == b"before"
    b.fenced = True
    new = hosts.place("new", a, app="10.200.0.2")
    a.apply()
    flow.send(b"old")
    listener.settimeout(0.2)
    with pytest.raises(TimeoutError):
        listener.recv(99)
    new.serve()
    assert target.ask("10.200.0.2") == "new"


def test_a_task_does_not_reach_what_listens_on_its_hosts_loopback(hosts):
    a = hosts.add("a")
    task = hosts.place("task", a, bridge="172.26.64.9")
    hosts.apply()
    private = a.socket()
    private.bind(("127.0.0.1", 8000))
    private.listen()
    task.shell(
        """ip addr flush dev lo; echo 1 > /proc/sys/net/ipv4/conf/all/route_localnet
           ip route add 127.0.0.1 via 172.26.64.1 dev eth0 onlink"""
    )
    client = task.socket()
    client.settimeout(0.2)
    with pytest.raises(TimeoutError):
        client.connect(("127.0.0.1", 8000))


def test_tasks_reach_the_world_from_their_nodes_address(hosts):
    a = hosts.add("a")
    tasks = [hosts.place("one", a, app="10.200.0.1"), hosts.place("two", a, bridge="172.26.64.9")]
    hosts.apply()
    hosts.world.serve()
    for task in tasks:
        client = task.connect(WORLD)
        client.send(b"?")
        assert client.recv(99).decode() == f"world {a.address}"
    assert tasks[0].ask("10.200.0.77", wait_s=0.1) == SILENCE


def test_an_alias_reaches_those_that_run_until_one_is_ready(hosts):
    a, b = hosts.add("a"), hosts.add("b")
    near = hosts.place("near", a, aliases=("db",), app="10.200.0.1")
    far = hosts.place("far", b, aliases=("db",), app="10.200.0.2")

    def answers():
        asked = ((8000, TCP), (9000, UDP)) * 20
        return {near.ask(hosts.services["app", "db"], *each) for each in asked}

    withdraw(hosts, "near")
    for task in (near, far):
        task.serve(8000).serve(9000)
    assert answers() == {"far"}
    withdraw(hosts, "far")
    assert answers() == {"near", "far"}


@pytest.mark.parametrize("mode", [{"bridge": "172.26.64.9"}, {"app": "10.200.0.1"}], ids=str)
def test_a_loopback_port_answers_its_own_node_and_nobody_else(hosts, pair, mode):
    a, b = pair
    lease = PortLease("http", 20000, 8000, address="127.0.0.1")
    web = hosts.place("web", a, ports=(lease,), **mode)
    neighbour = hosts.place("neighbour", a, db="10.201.0.2")
    hosts.apply()
    web.serve()
    assert [a.ask("127.0.0.1", 20000, kind) for kind in (TCP, UDP)] == ["web", "web"]
    for caller in (a, b, neighbour):
        assert caller.is_cut_off_from(a.address, 20000)
    # A machine on the same link can send a packet for 127.0.0.1 to the node.
    for caller, way in ((b, f"{a.address} dev uplink"), (neighbour, f"{a.gateway} dev eth0")):
        caller.shell(
            f"""ip addr flush dev lo; echo 1 > /proc/sys/net/ipv4/conf/all/route_localnet
                ip route add 127.0.0.1 via {way} onlink"""
        )
        assert caller.ask("127.0.0.1", 20000, wait_s=0.2) == SILENCE


def test_one_number_leads_to_another_task_on_each_of_the_nodes_addresses(hosts):
    a = hosts.add("a")
    a.shell("ip addr add 192.0.2.99/24 dev uplink")
    addresses = {"usual": "", "lan": "192.0.2.99"}
    tasks = [
        hosts.place(name, a, bridge=f"172.26.64.{n}", ports=(PortLease("p", 80, 8000, address=at),))
        for n, (name, at) in enumerate(addresses.items(), 2)
    ]
    hosts.apply()
    for task in tasks:
        task.serve()
    for caller in (hosts.world, a, *tasks):
        for kind in (TCP, UDP):
            assert [caller.ask(at, 80, kind) for at in (a.address, "192.0.2.99")] == [*addresses]
