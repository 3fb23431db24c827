import random
import re
import socket

import dns.message
import pytest

from roost.resolver.endpoint import MAX_CONNECTIONS, MAX_FORWARDS
from tests.needs import require_programs
from tests.resolver.host import MANY, addresses, eventually

CLIENTS = {
    "glibc": ("getent", "ahosts"),
    "busybox": ("busybox", "nslookup"),
}


def found(output):
    return sorted(set(re.findall(r"\b(?:10|192)\.\d+\.\d+\.\d+", output)))


@pytest.mark.parametrize("client", CLIENTS)
def test_real_clients_find_services_and_the_world(host, client):
    command = CLIENTS[client]
    require_programs(command[0])
    host.conf.write_text("nameserver 127.0.0.53\n")
    host.upstream("127.0.0.53", "192.0.2.1")
    task = host.task("front", "back")
    host.update(task)
    assert found(task.run(*command, "web")) == ["10.0.0.1"]
    assert found(task.run(*command, "WEB.back")) == ["10.0.0.2"]
    assert found(task.run(*command, "tasks.web")) == ["10.1.0.1", "10.1.0.2"]
    assert found(task.run(*command, "www.example")) == ["192.0.2.1"]


@pytest.mark.parametrize("options", [(), ("ndots:0",), ("ndots:5",), ("use-vc",)])
def test_the_hosts_search_domains_work_but_never_hide_a_service(host, options):
    host.conf.write_text("nameserver 127.0.0.53\nsearch corp.example\n")
    upstream = host.upstream("127.0.0.53", "192.0.2.1")
    task = host.task("front", "back")
    host.update(task)
    assert found(task.run("getent", "ahosts", "web", options=options)) == ["10.0.0.1"]
    assert found(task.run("getent", "ahosts", "tasks.big", options=options)) == sorted(MANY)
    assert upstream.asked == []
    assert found(task.run("getent", "ahosts", "wiki", options=options)) == ["192.0.2.1"]


def test_each_task_sees_its_own_networks(host):
    front, back = host.task("front"), host.task("back")
    host.update(front, back)
    assert addresses(front.ask("web")) == ["10.0.0.1"]
    assert addresses(back.ask("web", tcp=True)) == ["10.0.0.2"]
    assert addresses(front.ask("big")) == []


def test_a_task_can_serve_port_53_itself(host):
    task = host.task("front")
    host.update(task)
    host.upstream("0.0.0.0", "192.0.2.9", place=task)
    for tcp in (False, True):
        assert addresses(task.ask("web", tcp)) == ["10.0.0.1"]
    assert found(task.run("getent", "ahosts", "web")) == ["10.0.0.1"]


def test_a_query_sent_in_pieces_is_answered(host):
    # The kernel sums such a datagram up before its port is rewritten.
    task = host.task("front")
    host.update(task)
    packet, peer = dns.message.make_query("web", "A").to_wire(), task.connect()
    peer.send(packet[:5], socket.MSG_MORE)
    peer.send(packet[5:])
    assert addresses(dns.message.from_wire(peer.recv(512))) == ["10.0.0.1"]


def test_a_flood_holds_few_sockets_and_starves_nobody(host):
    host.conf.write_text("nameserver 127.0.0.53\n")
    silent = host.upstream("127.0.0.53", None)
    rude, polite = host.task("front"), host.task("front")
    host.update(rude, polite)
    resolver = host.resolver()
    files_before = resolver.num_fds()
    noise, peer = random.Random(1), rude.connect()
    for _ in range(MAX_CONNECTIONS * 2):
        rude.connect(socket.SOCK_STREAM).send(b"\xff\xff" + noise.randbytes(20))

    def flood():
        for _ in range(50):
            peer.send(noise.randbytes(noise.randrange(2000)))
            peer.send(dns.message.make_query("www.example", "A").to_wire())
        return len(silent.asked) >= MAX_FORWARDS

    eventually(flood)
    flood()
    assert addresses(polite.ask("web")) == addresses(polite.ask("web", tcp=True)) == ["10.0.0.1"]
    assert resolver.num_fds() <= files_before + MAX_CONNECTIONS + MAX_FORWARDS + 2
    host.update(polite)
    eventually(lambda: resolver.num_fds() < files_before)
