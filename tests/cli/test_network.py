import re

import pytest

from tests.conformance import jobs
from tests.conformance.cluster import ROOST
from tests.conformance.jobs import block, job


def test_a_network_is_created_listed_and_removed(roost):
    made = roost("network", "create", "app", "--subnet", "10.200.0.0/29").out
    assert made == 'Network "app" is 10.200.0.0/29, with 6 of 6 addresses free.\n'
    assert roost.json("network", "create", "auto")["Subnet"] == "10.208.0.0/22"
    assert re.search(r"app +10.200.0.0/29 +0 +0 +6", roost("network", "list").out)
    assert re.search(r"Free +6", roost("network", "inspect", "ap").out)
    assert "add --yes" in roost("network", "remove", "ap", exits=1).err
    roost("network", "remove", "app")
    assert 'no network matches "app"' in roost("network", "inspect", "app", exits=1).err


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["x", "--subnet", "10.207.0.0/24"], 'network "ingress"'),
        (["x", "--subnet", ""], "the subnet is empty"),
        ([""], "the name is empty"),
        (["../jobs"], "a network's name"),
        (["{x}"], "a network's name"),
    ],
)
def test_a_bad_network_is_refused_with_the_cause(roost, args, cause):
    assert cause in roost("network", "create", *args, exits=1).err


def test_plan_run_and_why_name_a_missing_network(roost):
    early = job("early", block("network", mode="overlay/later"))
    cause = 'The network "later" does not exist'
    assert cause in roost("job", "plan", "-", stdin=early, exits=1).out
    assert cause in roost.run(early, exits=2).err
    assert cause in roost("why", "early").out


def test_the_cluster_range_is_checked_and_then_kept_from_networks(terminal):
    dev = ("dev", "--bind", "127.0.0.1:0", "--cluster-range")
    assert '"nonsense" is not an IPv4 subnet' in terminal(*dev, "nonsense", exits=1).err
    with terminal.background(*dev, "100.64.0.0/16") as cluster:
        cluster.prints("Press Ctrl-C")
        refused = terminal("network", "create", "x", "--subnet", "100.64.1.0/24", exits=1)
    assert "the cluster range" in refused.err


def test_a_reset_needs_a_yes(terminal, tmp_path):
    reset = ("node", "reset", "--data-dir", tmp_path)
    assert "add --yes" in terminal(*reset, exits=1).err
    status, shown = terminal.on_screen(*reset, typed="n\n")
    assert (status, "nothing was changed" in shown) == (1, True)
    assert "is not a node's data folder" in terminal(*reset, "--yes", exits=1).err


@pytest.mark.needs_root("nft", "busybox")
def test_a_nodes_addresses_are_shown_until_it_is_reset(terminal, lab):
    roost = terminal.with_env(ROOST_ADDR=lab.address, ROOST_TOKEN=lab.token)
    node = lab.add_node("a")
    roost("network", "create", "app", "--subnet", "10.200.0.0/24")
    port = block('port "http"', static=8080, host_network="ingress")
    blocks = block("network", port, mode="overlay/app"), block("service", name="web")
    printed = roost.run(
        job("web", jobs.update(), *blocks, count=2, script="exec busybox httpd -f -p 8080")
    ).out
    assert re.findall(r"web.g \(on every node\) +http +(\S+)", printed) == [
        "http://10.99.0.11:8080"
    ]

    shown = roost("network", "inspect", "app").out
    holder = re.search(r"10.200.0.1 +held +web.g.0. +(\w+) +running +a", shown)[1]
    assert re.search(r"web +198.19.0.1 +2", shown)
    assert re.search(r"8080 +web +g +http", roost("network", "inspect", "ingress").out)
    assert re.search(r"app +10.200.0.1 +web", roost("alloc", "status", holder).out)
    assert re.search(r"Networks +host,bridge,overlay\n", roost("node", "status", "a").out)
    assert "job web" in roost("network", "remove", "app", exits=1).err

    roost("job", "stop", "web")
    node.kill()
    lab.hosts.run("a", *ROOST, "node", "reset", "--yes", "--data-dir", str(node.home / "data"))
    assert len(lab.hosts.run("a", "ip", "-o", "link").splitlines()) == 2  # Loopback and its uplink.
    assert lab.hosts.run("a", "nft", "list", "tables") == ""


def test_encryption_is_on_in_a_new_cluster_and_is_switched(roost):
    assert roost("network", "encryption").out == "Encryption is on.\n"
    assert roost("network", "encryption", "off").out == "Encryption is off.\n"
    assert roost.json("network", "encryption", "on")["Stage"] == "on"
    assert "'maybe' is not one of" in roost("network", "encryption", "maybe", exits=1).err
