import pytest

from tests.node.network.hosts import WORLD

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
