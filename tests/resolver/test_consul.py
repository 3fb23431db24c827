import dns.flags
import dns.message
import dns.rcode
import pytest

from roost.resolver import consul, wire
from roost.resolver.wire import Catalogue, Instance
from tests.resolver.host import addresses

SERVICES = {
    "web": [Instance("10.0.0.1", 80, "dc1", ["v1.2"]), Instance("10.0.0.2", 81, "dc2", [])],
    "big": [Instance(f"10.1.0.{number}", 80, "dc1", []) for number in range(200)],
}


def ask(name, kind="A", services=SERVICES, tcp=False):
    query = dns.message.make_query(name, kind)
    return dns.message.from_wire(consul.answer(query, services, tcp=tcp))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Web.Service.Consul", ["10.0.0.1", "10.0.0.2"]),
        ("v1.2.web.service.consul", ["10.0.0.1"]),
        ("web.service.dc2.consul", ["10.0.0.2"]),
        ("_web._tcp.service.consul", ["10.0.0.1", "10.0.0.2"]),
        ("0a000009.addr.dc1.consul", ["10.0.0.9"]),
    ],
)
def test_a_name_gives_the_instances_that_match(name, expected):
    assert addresses(ask(name)) == expected


def test_srv_gives_the_port_and_the_address():
    reply = ask("_web._tcp.service.dc2.consul", "SRV")
    assert str(reply.answer[0][0]) == "1 1 81 0a000002.addr.consul."
    assert reply.additional[0][0].address == "10.0.0.2"


def test_a_missing_service_is_denied_but_not_while_the_catalogue_is_unknown():
    assert ask("db.service.consul").rcode() == dns.rcode.NXDOMAIN
    assert ask("db.service.consul", services=None).rcode() == dns.rcode.SERVFAIL


@pytest.mark.parametrize("kind", ["A", "SRV"])
def test_a_long_answer_is_whole_over_tcp(kind):
    assert ask("big.service.consul", kind).flags & dns.flags.TC
    assert len(ask("big.service.consul", kind, tcp=True).answer[0]) == 200


def test_an_allocation_sees_its_own_namespace_even_without_an_agent(host):
    ours, theirs = host.task(), host.task()
    askers = {ours.listener.namespace: "ours", theirs.listener.namespace: "theirs"}
    catalogue = Catalogue(askers, {"ours": SERVICES})
    wire.write_catalogue(host.folder.parent / wire.CATALOGUE_NAME, catalogue)
    host.update(ours, theirs)
    host.restart_agent()
    assert addresses(ours.ask("web.service.consul")) == ["10.0.0.1", "10.0.0.2"]
    assert theirs.ask("web.service.consul").rcode() == dns.rcode.NXDOMAIN
