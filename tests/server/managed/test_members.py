"""Removing a server, and going on without most of them."""

import json

import pytest

from roost.journal.snapshot_file import Decoder, Reader
from tests.conformance.cluster import wait


@pytest.fixture
def three(servers):
    servers.join_at_once("bc", "a")
    servers.write("a", "before")
    return servers


def recover(servers, host, *flags, exits=0):
    folder = str(servers.data(host))
    return servers.roost(host, "server", "recover", "--data-dir", folder, *flags, exits=exits)


def epoch(servers, host):
    servers.roost(host, "snapshot", "save", str(path := servers.root / "epoch.snap"))
    decoder = Decoder()
    parts = filter(None, map(decoder.decode, Reader().feed(path.read_bytes())))
    path.unlink()
    (cluster,) = (row for part in parts for row in part.rows.get("clusters", {}).values())
    return cluster.epoch


def test_a_server_is_removed_unless_the_quorum_needs_it_and_then_stays_out(three):
    three.agents["c"].kill()
    # At once, while the dead one still has its lease.
    assert "the quorum needs" in three.roost("a", "server", "remove", three.name("b"), exits=1)
    assert three.members("a") == {"a": "alive", "b": "alive", "c": "failed"}
    assert "Two servers survive no loss" in three.roost("b", "server", "remove", three.name("c"))
    assert "was removed from cluster" in three.refusal(three.agents["c"].argv)

    leader = three.leader("a")
    (other,) = {"a", "b"} - {leader}
    assert "One server" in three.roost(other, "server", "remove", three.name(leader))
    assert three.agents[leader].process.wait(60) == 1
    assert "was removed from cluster" in three.log(leader)
    wait(lambda: three.write(other, "after"), "a write")

    three.join("c", other)  # With its old data folder, and a new token.
    three.until_members("c", alive=[other, "c"])
    assert three.variables("c") == {"before", "after"}


def test_one_command_recovers_a_running_server_and_the_others_can_join_it_again(three):
    assert "need no recovery" in recover(three, "b", "--yes", exits=1)
    before = epoch(three, "b")
    three.agents["a"].kill()
    three.agents["c"].kill()
    wait(lambda: "no quorum" in three.roost("b", "server", "members"), "the loss to show")
    assert "add --yes" in recover(three, "b", exits=1)
    assert "only server" in recover(three, "b", "--yes")
    three.until_members("b", alive="b")
    assert three.ask("b", "GET", "/v1/var/before")["Items"] == {"path": "before"}
    assert epoch(three, "b") > before

    three.agents["b"].stop()
    three.agents["b"].start()  # Its flags still name the lost server, and a used token.
    three.until_serving("b")
    three.join("a", "b")
    three.until_members("a", alive="ab")
    assert three.variables("a") == {"before"}


def test_a_stopped_server_recovers_at_its_next_start(servers):
    servers.join("b", "a")
    servers.write("a", "before")
    servers.agents["b"].stop()
    servers.agents["a"].kill()
    assert "Start it as usual" in recover(servers, "a", "--yes")
    servers.agents["a"].start()
    servers.until_serving("a")
    assert servers.variables("a") == {"before"}
    assert json.loads((servers.data("a") / "store.json").read_text())["state"] == "alone"
