import dns.flags
import dns.message
import dns.opcode
import dns.rcode
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roost.resolver import answers
from roost.resolver.wire import Service

MANY = [f"10.3.{i // 250}.{i % 250 + 1}" for i in range(5000)]
ZONES = {
    "front": {
        "web": Service("10.0.0.1", ["10.1.0.1", "10.1.0.2"]),
        "my_db.example.org": Service("10.0.0.8", ["10.1.0.3"]),
        "idle": Service("10.0.0.2", []),
    },
    "back": {
        "web": Service("10.0.0.3", ["10.2.0.1"]),
        "db": Service("10.0.0.4", ["10.2.0.2"]),
        "big": Service("10.0.0.5", MANY[:300]),
        "huge": Service("10.0.0.6", MANY),
    },
    "other": {"secret": Service("10.0.0.7", ["10.4.0.1"])},
}


def answer(packet, tcp=False):
    return answers.answer(packet, ZONES, ["front", "back", "empty"], tcp=tcp)


def ask(name, kind="A", tcp=False, **options):
    query = dns.message.make_query(name, kind, **options)
    reply = dns.message.from_wire(answer(query.to_wire(), tcp))
    assert query.is_response(reply)
    return reply


def addresses(reply):
    return sorted(record.address for records in reply.answer for record in records)


@pytest.mark.parametrize("domain", ["", ".roost.internal", ".Roost.INTERNAL"])
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("web", ["10.0.0.1"]),
        ("web.front", ["10.0.0.1"]),
        ("WeB.Back", ["10.0.0.3"]),
        ("db", ["10.0.0.4"]),
        ("tasks.web", ["10.1.0.1", "10.1.0.2"]),
        ("tasks.web.back", ["10.2.0.1"]),
        ("tasks.idle", []),
        ("My_DB.example.org", ["10.0.0.8"]),
        ("tasks.my_db.example.org.front", ["10.1.0.3"]),
    ],
)
def test_a_name_is_answered_by_the_first_network_that_has_it(name, domain, expected):
    reply = ask(name + domain)
    assert (reply.rcode(), addresses(reply)) == (dns.rcode.NOERROR, expected)
    assert all(records.ttl == answers.TTL_S for records in reply.answer)


@pytest.mark.parametrize(
    "name",
    [
        "secret",
        "secret.other",
        "tasks.secret",
        "db.front",
        "tasks",
        "web.example",
        r"web\.front",
        ".",
    ],
)
def test_other_names_are_forwarded_and_so_are_other_networks_services(name):
    query = dns.message.make_query(name, "A")
    assert answer(query.to_wire()) == query


def test_an_unknown_name_in_our_own_domain_is_not_forwarded():
    assert ask("secret.roost.internal").rcode() == dns.rcode.NXDOMAIN


@pytest.mark.parametrize("kind", ["AAAA", "MX", "HTTPS"])
def test_a_service_has_no_records_of_other_types(kind):
    reply = ask("web", kind)
    assert (reply.rcode(), reply.answer) == (dns.rcode.NOERROR, [])
    assert reply.flags & dns.flags.RA


@pytest.mark.parametrize(("options", "limit"), [({}, 512), ({"payload": 1232}, 1232)])
def test_a_large_answer_fills_the_datagram_and_is_marked_truncated(options, limit):
    reply = ask("tasks.big", **options)
    assert reply.flags & dns.flags.TC
    assert limit - 16 < len(reply.to_wire()) <= limit


def test_tcp_carries_all_that_a_message_can_hold():
    assert addresses(ask("tasks.big", tcp=True)) == sorted(MANY[:300])
    assert len(addresses(ask("tasks.huge", tcp=True))) > 4000


def test_what_is_no_query_gets_no_reply():
    assert answer(b"short") is None
    assert answer(ask("web").to_wire()) is None


def test_a_query_that_cannot_be_served_is_told_why():
    query = dns.message.make_query("web", "A")
    for packet in (query.to_wire()[:-3], query.to_wire() + bytes(2000), bytes(12)):
        assert dns.message.from_wire(answer(packet)).rcode() == dns.rcode.FORMERR
    query.set_opcode(dns.opcode.NOTIFY)
    assert dns.message.from_wire(answer(query.to_wire())).rcode() == dns.rcode.NOTIMP


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.dictionaries(st.integers(0, 48), st.integers(0, 255), max_size=4), st.binary(max_size=4))
def test_a_damaged_query_never_raises(damage, tail):
    query = dns.message.make_query("tasks.web.front.roost.internal", "A", payload=1232, id=7)
    packet = bytearray(query.to_wire() + tail)
    for place, byte in damage.items():
        packet[place] = byte
    reply = answer(bytes(packet))
    if isinstance(reply, dns.message.Message):
        reply = answers.error(reply, dns.rcode.SERVFAIL)
    assert reply is None or reply[:2] == packet[:2]
