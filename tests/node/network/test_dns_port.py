import socket

import pytest

from roost.node.network import dns_port, firewall, netns
from roost.resolver.wire import ADDRESS

pytestmark = pytest.mark.needs_root("nft", "ip")


def test_a_new_namespace_sends_port_53_to_the_resolver_and_leaves_it_to_the_task(hosts):
    task = hosts.place("web", hosts.add("a"), app="10.200.0.1")
    hosts.apply()
    with netns.inside(task.path):
        resolver, own, asker = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(3))
    with resolver, own, asker:
        resolver.settimeout(10)
        asker.settimeout(10)
        resolver.bind((ADDRESS, dns_port.resolver_port()))
        own.bind(("0.0.0.0", 53))
        asker.sendto(b"query", (ADDRESS, 53))
        resolver.sendto(b"answer", resolver.recvfrom(99)[1])
        assert asker.recvfrom(99) == (b"answer", (ADDRESS, 53))


def test_redirecting_again_adds_no_rule(hosts):
    task = hosts.place("web", hosts.add("a"), app="10.200.0.1")
    hosts.apply()
    before = task.shell("nft list ruleset")
    dns_port.redirect(task.path)
    assert task.shell("nft list ruleset") == before
    assert before.count("port set") == 4


def test_where_the_kernel_refuses_the_rules_the_resolver_takes_port_53(monkeypatch):
    def refuse(_):
        raise OSError("nft failed: Operation not permitted")

    monkeypatch.setattr(firewall, "load", refuse)
    assert dns_port.resolver_port.__wrapped__() == 53
