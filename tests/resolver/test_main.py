"""The resolver's life, as the agent's client brings it about."""

import shutil
import socket
import subprocess
import sys

import pytest

from roost.node.network.resolver_client import Listener, ResolverError, Service, resolv_conf
from roost.resolver import wire
from tests.resolver.host import ZONES, addresses, eventually

OTHER_VERSION = f"""
import socket, time
door = socket.socket(socket.AF_UNIX)
door.bind({wire.SOCKET_NAME!r})
door.listen()
print(flush=True)
agent, _ = door.accept()
agent.send({wire.encode(wire.Hello(wire.VERSION + 1))!r})
time.sleep(30)
"""


def test_none_is_started_without_a_listener(host):
    assert host.update() == {}
    host.wait(host.client.dismiss())
    assert not host.folder.exists()


def test_an_update_holds_once_it_returns(host):
    task = host.task("front")
    host.update(task)
    host.update(task, zones={"front": {"web": Service("10.0.0.9", [])}})
    assert addresses(task.ask("web")) == ["10.0.0.9"]
    assert len(task.sockets()) == 2
    host.update()
    assert task.sockets() == []


def test_names_resolve_while_there_is_no_agent_and_the_next_takes_over(host):
    task = host.task("front")
    host.update(task)
    resolver = host.resolver()
    host.restart_agent()
    assert addresses(task.ask("web")) == ["10.0.0.1"]
    host.update()
    assert task.sockets() == []
    assert host.resolver() == resolver
    host.restart_agent()
    eventually(lambda: host.resolver() is None)


def test_one_that_dies_is_replaced_unasked(host):
    task = host.task("front")
    host.update(task)
    task.connect(socket.SOCK_STREAM)
    first = host.resolver()
    first.kill()
    eventually(lambda: host.resolver() not in (None, first) and len(task.sockets()) == 2)
    assert addresses(task.ask("web")) == addresses(task.ask("web", tcp=True)) == ["10.0.0.1"]


def test_one_of_another_version_is_replaced(host):
    host.folder.mkdir()
    command = [sys.executable, "-c", OTHER_VERSION]
    with subprocess.Popen(command, cwd=host.folder, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        task = host.task("front")
        host.update(task)
        assert other.wait(5) < 0
    assert addresses(task.ask("web")) == ["10.0.0.1"]


def test_it_exits_when_its_folder_is_deleted(host):
    host.update(host.task("front"))
    host.restart_agent()
    shutil.rmtree(host.folder)
    eventually(lambda: host.resolver() is None)


def test_it_can_be_ended_with_its_listeners(host):
    task = host.task("front")
    host.update(task)
    host.restart_agent()
    host.wait(host.client.dismiss())
    assert (host.resolver(), task.sockets()) == (None, [])


def test_a_bad_namespace_fails_its_own_allocation_only(host):
    task = host.task("front")
    listeners = {
        "gone": Listener(str(host.folder / "gone"), ["front"]),
        "file": Listener(str(host.conf), ["front"]),
        "good": task.listener,
    }
    failures = host.wait(host.client.update(ZONES, listeners))
    assert sorted(failures) == ["file", "gone"]
    assert "cannot enter the network namespace" in failures["file"]
    assert addresses(task.ask("web")) == ["10.0.0.1"]


def test_a_listener_follows_its_allocation_to_a_new_namespace(host):
    old, new = host.task("front"), host.task("front")
    for task in (old, new):
        host.wait(host.client.update(ZONES, {"same": task.listener}))
    assert (old.sockets(), addresses(new.ask("web"))) == ([], ["10.0.0.1"])


def test_an_unusable_folder_is_named_and_tried_again(host):
    (host.folder / "lock").mkdir(parents=True)
    task = host.task("front")
    with pytest.raises(ResolverError, match=r"cannot start: .*Is a directory: 'lock'"):
        host.update(task)
    (host.folder / "lock").rmdir()
    eventually(lambda: len(task.sockets()) == 2)


def test_a_tasks_resolv_conf_takes_from_the_host_what_its_job_leaves_out(host):
    host.conf.write_text("nameserver 127.0.0.53\ndomain old\nsearch a b\noptions edns0\n")
    start = "nameserver 127.0.0.11\nsearch roost.internal"
    assert host.call(resolv_conf) == f"{start} a b\noptions edns0\n"
    assert host.call(resolv_conf, ["c\nd"], ["ndots:2"]) == f"{start} c d\noptions ndots:2\n"
