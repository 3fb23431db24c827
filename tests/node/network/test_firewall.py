import subprocess

import pytest

from roost.host.programs import program
from roost.node.network import netns
from tests.node.network.hosts import UDP, WORLD

pytestmark = pytest.mark.needs_root("nft", "ip", "iptables-nft", "iptables-legacy")

CHAIN = "add table inet f; add chain inet f c { type filter hook forward priority 10; %s }"
FIREWALLS = {
    "docker": "iptables-nft -P FORWARD DROP; iptables-nft -N USER; iptables-nft -A FORWARD -j USER",
    "iptables-reject": "iptables-nft -A FORWARD -j REJECT",
    "legacy": "iptables-legacy -P FORWARD DROP",
    "legacy-reject": "iptables-legacy -A FORWARD -j REJECT",
    "nftables": f"nft '{CHAIN % 'policy drop;'}'",
    "firewalld": f"nft '{CHAIN % ''}; add rule inet f c reject with icmpx type admin-prohibited'",
}
RULES = "nft --stateless list ruleset 2>/dev/null; iptables-legacy -S; iptables-nft -S 2>/dev/null"


@pytest.fixture
def task(hosts):
    hosts.world.serve()
    return hosts.place("task", hosts.add("a"), publish=80, app="10.200.0.1", ingress="10.207.0.1")


@pytest.mark.parametrize("firewall", FIREWALLS)
def test_packets_pass_a_firewall_that_forwards_nothing_which_is_left_as_found(
    hosts, task, firewall
):
    (host,) = hosts.hosts
    host.shell(FIREWALLS[firewall])
    before = host.shell(RULES)
    hosts.apply()
    task.serve()
    assert (task.ask(WORLD), hosts.world.ask(host.address, 80)) == ("world", "task")
    opened = host.shell(RULES)
    host.tidy()
    assert host.shell(RULES) == opened
    host.remove_all()
    assert host.shell(RULES) == before


def test_a_firewall_that_comes_later_and_flushes_everything_is_met(hosts, task):
    (host,) = hosts.hosts
    hosts.apply()
    host.shell(f"nft flush ruleset; {FIREWALLS['docker']}")
    assert task.is_cut_off_from(WORLD)
    host.tidy()
    assert task.ask(WORLD) == "world"


def test_the_operators_own_rules_still_come_first(hosts, task):
    (host,) = hosts.hosts
    host.shell(f"{FIREWALLS['docker']}; iptables-nft -A USER -p tcp --dport 9000 -j DROP")
    hosts.apply()
    hosts.world.serve(9000)
    assert task.ask(WORLD) == "world"
    assert task.is_cut_off_from(WORLD, 9000)


INPUT = "add table inet f; add chain inet f i { type filter hook input priority 0; policy drop; }"
CLOSED = {
    "iptables": ("iptables-nft -P INPUT DROP", "iptables-nft -A INPUT -p tcp --dport 80 -j ACCEPT"),
    "legacy": (
        "iptables-legacy -P INPUT DROP; iptables-legacy -P OUTPUT DROP",
        "iptables-legacy -A INPUT -p tcp --dport 80 -j ACCEPT",
    ),
    "nftables": (f"nft '{INPUT}'", "nft add rule inet f i tcp dport 80 accept"),
}


@pytest.mark.parametrize("firewall", CLOSED)
def test_a_published_port_is_as_open_as_one_of_the_machine(hosts, task, firewall):
    (host,) = hosts.hosts
    closing, opening = CLOSED[firewall]
    host.shell(closing)
    hosts.apply()
    task.serve()
    assert hosts.world.is_cut_off_from(host.address, 80)
    host.shell(opening)
    assert hosts.world.ask(host.address, 80) == "task"


def test_a_firewall_closes_a_published_port_while_no_agent_runs(hosts, task):
    (host,) = hosts.hosts
    hosts.apply()
    task.serve()
    host.shell(CLOSED["nftables"][0])
    assert hosts.world.is_cut_off_from(host.address, 80)


def test_a_first_datagram_may_be_larger_than_any_link(hosts, task):
    hosts.apply()
    task.serve()
    client = hosts.world.connect(hosts.hosts[0].address, 80, UDP)
    client.send(bytes(5000))
    assert client.recv(99).startswith(b"task")


@pytest.mark.parametrize(
    "harm",
    [
        "echo 0 > /proc/sys/net/ipv4/ip_forward",
        "for each in /proc/sys/net/ipv4/conf/*/rp_filter; do echo 1 > $each; done",
        "ip link delete rgaaaaaaa",
    ],
)
def test_what_others_undo_is_mended(hosts, task, harm):
    (host,) = hosts.hosts
    hosts.apply()
    task.serve()
    host.shell(harm)
    assert hosts.world.is_cut_off_from(host.address, 80)
    host.tidy()
    assert (task.ask(WORLD), hosts.world.ask(host.address, 80)) == ("world", "task")


def test_a_table_that_has_an_owner_is_reported_and_does_not_keep_others_closed(hosts, task):
    (host,) = hosts.hosts
    owned = "add table inet o { flags owner; }\nadd chain inet o c { type filter hook forward "
    with netns.inside(host.path):
        owner = subprocess.Popen([program("nft"), "-i"], stdin=subprocess.PIPE, text=True)
    with owner:
        print(f"{owned}priority 0; policy drop; }}", file=owner.stdin, flush=True)
        while "policy drop" not in host.shell("nft list ruleset"):
            assert owner.poll() is None
        host.shell(FIREWALLS["docker"])
        hosts.apply()
        assert "the host's firewall: nft failed" in host.kernel.fault
        assert host.names.bridges in host.shell("iptables-nft -S FORWARD")
    host.tidy()
    assert host.kernel.fault == ""
