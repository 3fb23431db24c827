"""Joins that are cut off, repeated, simultaneous or undone."""

import shutil
import socket
import ssl
import sys

import psutil
import pytest

from tests.conformance.cluster import wait
from tests.servers import until_more

DIES_BEFORE = """
import os
from {module} import {owner} as owner
owner.{method} = lambda *_: os._exit(9)
from roost.cli.main import main
main()
"""


def dying_before(module, owner, method):
    script = DIES_BEFORE.format(module=f"roost.server.managed{module}", owner=owner, method=method)
    return [sys.executable, "-c", script]


def etcd_of(agent):
    children = psutil.Process(agent.process.pid).children()
    return next((each for each in children if each.name() == "etcd"), None)


def ask_without_a_certificate(address, trust):
    plain = socket.create_connection(address, 30)
    with trust.wrap_socket(plain, server_hostname=address.ip) as link:
        link.sendall(b"GET /version HTTP/1.0\r\n\r\n")
        link.recv(1)


def test_a_join_that_is_cut_off_leaves_the_first_serving_and_can_be_repeated(servers):
    token = servers.invite("a")
    for step in ("_keep", "_get_vote"):  # Before its etcd has started, and after.
        program = dying_before(".joining", "_Joiner", step)
        cut_off = servers.spawn("b", servers.joining("b", "a", token=token, program=program))
        assert cut_off.process.wait(90) == 9, servers.log("b")
        assert servers.members("a") == {"a": "alive", "b": "joining"}
        servers.write("a", f"after{step}")
    assert "was used by" in servers.refusal(servers.joining("c", "a", token=token))
    servers.join("b", "a", token=token)
    assert servers.variables("b") == {"after_keep", "after_get_vote"}

    servers.agents["b"].kill()
    servers.agents["b"].start()  # With the token that it has used, as a service is.
    servers.until_serving("b")
    servers.until_members("b", alive="ab")


def test_a_first_server_that_dies_while_its_journal_moves_loses_nothing(servers):
    joining = servers.joining("b", "a")
    servers.agents["a"].stop()
    for step in ("write", "discard_journal"):  # Just before the move counts, and just after.
        program = dying_before(".folder", "StoreFolder", step)
        first = servers.spawn("a", servers.command("a", program=program))
        servers.until_serving("a")
        servers.write("a", step)
        joiner = servers.spawn("b", joining)
        assert first.process.wait(90) == 9, servers.log("a")
        joiner.kill()
    servers.spawn("a", servers.command("a"))
    servers.until_serving("a")
    assert servers.variables("a") == {"write", "discard_journal"}
    servers.spawn("b", joining)
    servers.until_members("a", alive="ab")


def test_servers_that_join_at_once_all_get_in_on_ports_that_are_free(servers):
    with socket.create_server((servers.hosts["b"], 4648)), servers.constant_writes() as written:
        servers.join_at_once("bc", "a")
        until_more(written)
    servers.until_members("c", alive="abc")
    assert servers.variables("c") >= set(written)
    assert f"{servers.hosts['b']}:4649" in servers.roost("a", "server", "members")
    assert (servers.data("c") / "admin-token").read_text().strip() == servers.token


def test_a_server_that_cannot_start_gives_its_vote_back(servers):
    said = servers.refusal(servers.joining("b", "a", "--cluster-range=10.200.0.0/16"))
    assert "the cluster range is" in said
    servers.until_members("a", alive="a")
    wait(lambda: servers.write("a", "afterwards"), "a write")


def test_etcd_is_private_is_restarted_and_ends_with_its_server(servers):
    servers.join("b", "a")
    etcd = etcd_of(servers.agents["b"])
    listening = {each.laddr for each in etcd.net_connections() if each.status == "LISTEN"}
    assert {each.ip for each in listening - {(servers.hosts["b"], 4648)}} == {"127.0.0.1"}
    trust = ssl.create_default_context(cafile=servers.data("b") / "store/authority.pem")
    for address in listening:
        with pytest.raises((ssl.SSLError, ConnectionError)):
            ask_without_a_certificate(address, trust)
    assert {each.stat().st_mode & 0o777 for each in servers.data("b").glob("store/*.pem")} == {
        0o600
    }

    etcd.kill()
    wait(lambda: (new := etcd_of(servers.agents["b"])) != etcd and new, "etcd to restart")
    wait(lambda: servers.write("b", "afterwards"), "a write")
    servers.agents["b"].kill()
    with wait(lambda: socket.create_server((servers.hosts["b"], 4648)), "etcd to free its port"):
        assert "4648: address already in use" in servers.refusal(servers.command("b"))
    assert "takes no --store" in servers.refusal(servers.command("b", "--store=etcd://127.0.0.1:1"))
    shutil.rmtree(servers.data("b") / "store/etcd")
    assert "is missing; to join again" in servers.refusal(servers.command("b"))
