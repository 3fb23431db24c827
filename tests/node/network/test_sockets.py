import time

import pytest

from roost.node.network.sockets import IDLE_MS, is_busy, listening_ports
from tests.node.network.hosts import TCP, UDP

pytestmark = pytest.mark.needs_root("nft", "ip")


@pytest.fixture
def tasks(hosts):
    a = hosts.add("a")
    made = [hosts.place(f"t{n}", a, app=f"10.200.0.{n}") for n in (1, 2, 3)]
    hosts.apply()
    return made


def test_only_ports_that_others_can_reach_count_as_listening(tasks):
    task = tasks[0]
    for kind, address, port in ((TCP, "", 1), (UDP, "10.200.0.1", 2), (TCP, "127.0.0.1", 3)):
        each = task.socket(kind)
        each.bind((address, port))
        if kind == TCP:
            each.listen()
    task.socket().bind(("", 4))
    assert listening_ports(task.path) == {1, 2}


def test_a_connection_is_busy_until_it_is_answered_and_then_rests(tasks):
    answering, slow, caller = tasks
    answering.serve()
    listener = slow.socket()
    listener.bind(("", 8000))
    listener.listen()
    assert not is_busy(answering.path)
    clients = [caller.connect(f"10.200.0.{n}") for n in (1, 2)]
    for each in clients:
        each.send(b"?")
    with listener.accept()[0] as unanswered:
        assert unanswered.recv(9) == b"?"
        assert [is_busy(each.path) for each in tasks] == [True, True, False]
        time.sleep(IDLE_MS / 1000 + 0.2)
        assert [is_busy(each.path) for each in tasks] == [False, True, False]
