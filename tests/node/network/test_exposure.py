"""What the kernel keeps closed: the machine's own ports, protocols, and internal networks."""

import socket

import pytest
from msgspec.structs import replace

from roost.model.overlay import IngressEntry, JobEntry
from roost.model.ports import HostPort
from roost.model.resources import PortLease
from roost.node.network import netns, sockets
from tests.node.network.hosts import REFUSED, TCP, UDP, WORLD, who

pytestmark = pytest.mark.needs_root("nft", "ip")


def publish(hosts, name, host, number, *entries):
    task = hosts.place(name, host, bridge=f"172.26.64.{number + 1}", ingress=f"10.207.0.{number}")
    hosts.members[name] = replace(hosts.members[name], ingress=entries)
    return task


def look_again(host):
    with netns.inside(host.path):
        host.kernel.follow_host_ports()
    return host.kernel.port_conflicts


def test_the_machine_keeps_its_port_and_other_nodes_publish_it(hosts):
    a, b = hosts.add("a").serve(22), hosts.add("b")
    git = publish(hosts, "git", a, 1, IngressEntry(22, 8000))
    hosts.apply()
    git.serve()
    for kind in (TCP, UDP):
        assert [hosts.world.ask(each.address, 22, kind) for each in (a, b)] == ["a", "git"]
        assert [each.ask("127.0.0.1", 22, kind) for each in (a, b)] == ["a", "git"]
    assert a.kernel.port_conflicts == (HostPort(22, "tcp"), HostPort(22, "udp"))
    assert b.kernel.port_conflicts == ()


def test_a_resolver_on_loopback_keeps_that_address_alone(hosts):
    a = hosts.add("a").serve(53, "127.0.0.53")
    dns = publish(hosts, "dns", a, 1, IngressEntry(53, 8000, "udp"))
    hosts.apply()
    dns.serve()
    assert [a.ask("127.0.0.53", 53, UDP), hosts.world.ask(a.address, 53, UDP)] == ["a", "dns"]
    assert a.kernel.port_conflicts == (HostPort(53, "udp", "127.0.0.53"),)


@pytest.mark.parametrize("mode", ["ingress", "host"])
def test_a_listener_that_starts_later_gets_its_port_and_its_flows(hosts, mode):
    a = hosts.add("a")
    if mode == "ingress":
        task = publish(hosts, "task", a, 1, IngressEntry(2222, 8000))
    else:
        task = hosts.place("task", a, bridge="172.26.64.2", ports=(PortLease("p", 2222, 8000),))
    hosts.apply()
    task.serve()
    flow = hosts.world.connect(a.address, 2222, UDP)
    assert who(flow) == "task"

    a.serve(2222)

    assert hosts.world.ask(a.address, 2222) == "a"  # The agent has not looked yet.
    assert len(look_again(a)) == 2
    assert [a.ask(a.address, 2222), who(flow)] == ["a", "a"]


def test_a_port_is_taken_only_when_its_listener_has_stayed_away(hosts, monkeypatch):
    a = hosts.add("a")
    sshd = a.socket()
    sshd.bind(("", 22))
    sshd.listen()
    git = publish(hosts, "git", a, 1, IngressEntry(22, 8000, "tcp"))
    monkeypatch.setattr(sockets, "GRACE_S", 3600)
    hosts.apply()
    git.serve()
    sshd.close()
    assert (len(look_again(a)), hosts.world.ask(a.address, 22)) == (1, REFUSED)
    monkeypatch.setattr(sockets, "GRACE_S", 1e-9)
    assert (look_again(a), hosts.world.ask(a.address, 22)) == ((), "git")


def test_an_allocation_does_not_begin_without_its_port_of_the_node(hosts):
    a = hosts.add("a").serve(22)
    hosts.place("git", a, bridge="172.26.64.2", ports=(PortLease("p", 22, protocol="tcp"),))
    assert a.apply().faults == {"git": "a program of the machine listens on port 22/tcp"}


def test_the_tunnels_port_is_never_published(hosts):
    a, b = hosts.add("a"), hosts.add("b")
    task = publish(hosts, "task", a, 1, IngressEntry(4789, 8000))
    hosts.apply()
    task.serve()
    assert hosts.world.ask(b.address, 4789) == "task"
    assert b.kernel.port_conflicts == (HostPort(4789, "udp"),)


def test_a_port_opens_only_its_protocol(hosts):
    a = hosts.add("a")
    lease = PortLease("p", 54, 8000, protocol="udp")
    tasks = [
        publish(hosts, "tcp", a, 1, IngressEntry(53, 8000, "tcp")),
        publish(hosts, "udp", a, 2, IngressEntry(53, 8000, "udp"), IngressEntry(55, 8000, "udp")),
        hosts.place("mapped", a, bridge="172.26.64.9", ports=(lease,)),
    ]
    hosts.apply()
    for task in tasks:
        task.serve()
    answers = [hosts.world.ask(a.address, p, kind) for p in (53, 54, 55) for kind in (TCP, UDP)]
    assert answers == ["tcp", "udp", REFUSED, "mapped", REFUSED, "udp"]


@pytest.mark.parametrize("inside", [10000, 30000])
def test_each_port_of_a_wide_range_leads_to_its_own(hosts, inside):
    a, b = hosts.add("a"), hosts.add("b").serve(12345)
    pbx = publish(hosts, "pbx", a, 1, IngressEntry(10000, inside, "udp", 10001))
    hosts.apply()
    for step in (0, 5000, 10000):
        pbx.serve(inside + step)
        assert hosts.world.ask(b.address, 10000 + step, UDP) == "pbx"
    assert [hosts.world.ask(b.address, p, UDP) for p in (12345, 20001)] == ["b", REFUSED]


def test_ten_thousand_neighbouring_ports_take_no_more_rules_than_two(hosts):
    a, sizes = hosts.add("a"), []
    for count in (2, 10000):
        publish(hosts, "pbx", a, 1, *(IngressEntry(n, n) for n in range(10000, 10000 + count)))
        hosts.apply()
        sizes.append(len(a.shell("nft list ruleset")))
    assert sizes[0] == sizes[1]


def test_two_versions_with_different_ports_inside_both_serve(hosts):
    a = hosts.add("a")
    old = publish(hosts, "old", a, 1, IngressEntry(80, 8000))
    new = publish(hosts, "new", a, 2, IngressEntry(79, 79, "tcp", 3))
    hosts.apply()
    old.serve(8000)
    new.serve(80)
    assert {hosts.world.ask(a.address, 80) for _ in range(40)} == {"old", "new"}


def test_an_internal_network_reaches_its_members_and_nothing_else(hosts):
    a, b = hosts.add("a").serve(), hosts.add("b").serve()
    hosts.internal.add("db")
    db = hosts.place("db", a, publish=81, db="10.201.0.1", ingress="10.207.0.1")
    peer = hosts.place("peer", b, service="peer", db="10.201.0.2")
    web = publish(hosts, "web", a, 2, IngressEntry(80, 8000))
    hosts.apply()
    for each in (hosts.world, db, peer, web):
        each.serve()
    assert db.ask("10.201.0.2") == db.ask(hosts.services["db", "peer"]) == "peer"
    assert hosts.world.ask(b.address, 81) == "db"
    for address in (WORLD, a.address, b.address, a.gateway, b.gateway):
        for port in (80, 8000):
            assert db.is_cut_off_from(address, port), (address, port)
    assert db.ask(WORLD, kind=UDP, wait_s=0.2) != "world"


def test_a_task_leaves_by_its_ordinary_network_also_when_the_other_turns_internal(hosts):
    a = hosts.add("a")
    lease = PortLease("p", 80, 8000)
    both = hosts.place("both", a, ports=(lease,), db="10.201.0.1", app="10.200.0.1")
    db = hosts.place("db", a, service="db", db="10.201.0.2")
    hosts.apply()
    for each in (hosts.world, both, db):
        each.serve()
    earlier = db.connect(WORLD)

    hosts.internal.add("db")
    hosts.apply()

    assert who(earlier) == REFUSED
    assert [both.ask(WORLD), both.ask(hosts.services["db", "db"])] == ["world", "db"]
    assert hosts.world.ask(a.address, 80) == "both"


def test_one_service_address_leads_each_stack_to_its_own(hosts):
    a, b = hosts.add("a"), hosts.add("b")
    tasks = {}
    for number, (stack, host) in enumerate((("mine", a), ("theirs", b), ("down", a)), 1):
        service = "" if stack == "down" else "api"
        tasks[stack] = hosts.place(stack, host, service=service, app=f"10.200.0.{number}")
        hosts.members[stack] = replace(hosts.members[stack], job=f"default/{stack}")
        hosts.jobs.append(JobEntry(f"default/{stack}", stack, {"app": ("api",)}))
    hosts.apply()
    for task in tasks.values():
        task.serve()
    address = hosts.services["app", "api"]
    answers = {stack: {task.ask(address) for _ in range(15)} for stack, task in tasks.items()}
    assert answers == {"mine": {"mine"}, "theirs": {"theirs"}, "down": {REFUSED}}


@pytest.mark.parametrize("has_diag", [True, False])
def test_a_listener_on_all_ipv6_addresses_counts_and_a_client_does_not(
    hosts, monkeypatch, has_diag
):
    a = hosts.add("a")
    if not has_diag:
        monkeypatch.setattr(sockets, "_SOCK_DIAG", 31)
    with (
        netns.inside(a.path),
        socket.create_server(("::", 22), family=socket.AF_INET6, dualstack_ipv6=True),
    ):
        a.connect(WORLD, 53, UDP)
        a.connect("127.0.0.1", 22)
        assert sockets.host_ports() == {HostPort(22, "tcp")}
