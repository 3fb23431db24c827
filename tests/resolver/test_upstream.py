import dns.rcode
import pytest

from tests.resolver.host import addresses

either_protocol = pytest.mark.parametrize("tcp", [False, True])


@either_protocol
def test_the_hosts_resolvers_are_followed_as_they_change(host, tcp):
    host.upstream("127.0.0.53", "192.0.2.1")
    host.upstream("::1", "192.0.2.2")
    task = host.task("front")
    host.update(task)
    assert task.ask("www.example", tcp).rcode() == dns.rcode.SERVFAIL
    host.conf.write_text("nameserver 127.0.0.53\n")
    assert addresses(task.ask("www.example", tcp)) == ["192.0.2.1"]
    assert task.ask("nowhere", tcp).rcode() == dns.rcode.NXDOMAIN
    host.conf.write_text("nameserver nonsense\nnameserver 127.0.0.99\nnameserver ::1\n")
    assert addresses(task.ask("www.example", tcp)) == ["192.0.2.2"]


@either_protocol
def test_silent_and_failing_servers_are_passed_over(host, tcp):
    for last, reply in enumerate([None, dns.rcode.REFUSED, "192.0.2.1"], 1):
        host.upstream(f"127.0.1.{last}", reply)
    host.conf.write_text("".join(f"nameserver 127.0.1.{last}\n" for last in (1, 2, 3)))
    task = host.task("front")
    host.update(task)
    assert addresses(task.ask("www.example", tcp)) == ["192.0.2.1"]


def test_silence_ends_in_a_failure(host):
    host.upstream("127.0.0.53", None)
    host.conf.write_text("nameserver 127.0.0.53\n")
    task = host.task("front")
    host.update(task)
    assert task.ask("www.example").rcode() == dns.rcode.SERVFAIL


@either_protocol
def test_a_jobs_own_servers_are_asked_from_its_namespace(host, tcp):
    host.conf.write_text("nameserver 127.0.0.53\n")
    task = host.task("front", servers=["127.0.0.11", "127.0.0.53"])
    host.update(task)
    host.upstream("127.0.0.53", "192.0.2.1")
    host.upstream("127.0.0.53", "192.0.2.2", place=task)
    assert addresses(task.ask("www.example", tcp)) == ["192.0.2.2"]
    assert addresses(task.ask("web", tcp)) == ["10.0.0.1"]


@either_protocol
def test_a_task_with_no_way_out_has_none_through_the_hosts_resolvers(host, tcp):
    host.upstream("127.0.0.53", "192.0.2.1")
    host.conf.write_text("nameserver 127.0.0.53\n")
    task = host.task("front")
    task.listener = task.listener._replace(internal=True)
    host.update(task)
    assert task.ask("www.example", tcp).rcode() == dns.rcode.SERVFAIL
    assert addresses(task.ask("web", tcp)) == ["10.0.0.1"]
