"""What is made and removed, and when."""

import json
import subprocess
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from random import Random

import pytest
from msgspec.structs import replace

from roost.model.overlay import IngressEntry
from roost.model.resources import PortLease
from roost.node.network import firewall, netns
from roost.node.network.abilities import Abilities, probe_abilities
from roost.node.network.kernel import Kernel
from roost.node.network.names import Names
from roost.node.network.netns import NamespaceFolders
from roost.runner.events import Namespace, Wire, Wired
from tests.node.network.hosts import UDP, WORLD, Hosts, Place, number, who

pytestmark = pytest.mark.needs_root("nft", "ip")


def test_probing_and_joining_change_nothing(hosts):
    a = hosts.add("a")
    hosts.place("elsewhere", hosts.add("b"), service="web", app="10.200.0.1")
    before = a.contents()
    with netns.inside(a.path):
        assert probe_abilities() == Abilities(bridge=True, overlay=True)
    hosts.apply()
    assert a.contents() == before


def test_the_mtu_follows_the_hosts_link(hosts):
    a = hosts.add("a", mtu=1400)
    tasks = [hosts.place("one", a, app="10.200.0.1"), hosts.place("two", a, bridge="172.26.64.9")]
    hosts.apply()
    assert [each.shell("ip -o link show eth0").split()[4] for each in tasks] == ["1350", "1400"]


def test_a_new_agent_keeps_what_is_wanted_and_removes_the_rest(hosts):
    a, b = hosts.add("a"), hosts.add("b")
    web = hosts.place("web", a, service="web", app="10.200.0.1", db="10.201.0.1")
    stale = hosts.place("stale", a, app="10.200.0.3")
    caller = hosts.place("caller", b, app="10.200.0.2")
    hosts.place("gone", b, app="10.200.0.4")
    hosts.apply()
    web.serve()
    stale.serve()
    connection, before = caller.connect(hosts.services["app", "web"]), a.contents()
    a.restart_agent()
    assert a.apply(confirmed=False) == Wired()
    assert (a.contents(), who(connection)) == (before, "web")

    del a.namespaces["stale"], hosts.members["gone"]
    a.restart_agent()
    assert a.apply() == Wired()
    assert who(connection) == "web"
    assert caller.is_cut_off_from("10.200.0.3")
    assert a.folders.listed() == ["web"]
    assert "10.200.0.4" not in a.shell("ip neigh")


def test_no_overlay_address_is_put_up_until_a_server_confirms_it(hosts):
    a = hosts.add("a")
    hosts.place("web", a, publish=80, app="10.200.0.1", ingress="10.207.0.1")
    bridged = hosts.place("bridged", a, bridge="172.26.64.9")
    del hosts.members["bridged"]
    a.folders.of("web").mkdir(parents=True)
    a.folders.namespace("web").touch()  # As a reboot leaves it.
    assert a.apply(confirmed=False) == Wired(withheld=("web",))
    assert a.gateway not in a.shell("ip addr")
    hosts.world.serve()
    assert bridged.ask(WORLD) == "world"
    hosts.apply()
    assert a.folders.is_mounted("web")


def test_an_address_passes_to_another_task_while_the_first_still_lives(hosts):
    a = hosts.add("a")
    old, caller = hosts.place("old", a, app="10.200.0.1"), hosts.place("c", a, app="10.200.0.2")
    hosts.apply()
    old.serve()
    assert caller.ask("10.200.0.1") == "old"
    del a.namespaces["old"], hosts.members["old"]
    new = hosts.place("new", a, app="10.200.0.1")
    hosts.apply()
    new.serve()
    assert caller.ask("10.200.0.1") == "new"
    a.tidy()
    assert caller.ask("10.200.0.1") == "new"


def test_what_nothing_needs_is_gone_after_a_while(hosts):
    a = hosts.add("a")
    before = a.contents()
    hosts.place("web", a, publish=80, app="10.200.0.1", ingress="10.207.0.1")
    hosts.apply()
    a.namespaces, hosts.members = {}, {}
    hosts.apply()
    a.tidy()
    assert a.names.bridges in a.contents()
    a.tidy()
    assert a.contents() == before


def test_a_bridge_that_somebody_deleted_comes_back(hosts):
    a = hosts.add("a")
    task = hosts.place("task", a, app="10.200.0.1")
    hosts.apply()
    hosts.world.serve()
    a.shell(f"ip link del {a.names.bridge(5000)}")
    a.tidy()
    assert task.ask(WORLD) == "world"


def test_a_subnet_that_the_host_routes_already_fails_that_network_alone(hosts):
    a = hosts.add("a")
    a.shell("ip route add 10.201.0.0/24 dev uplink")
    hosts.place("clashing", a, db="10.201.0.1")
    hosts.place("fine", a, app="10.200.0.1")
    answer = a.apply()
    assert (list(answer.faults), answer.error) == (["clashing"], "")
    assert "10.201.0.0/24" in answer.faults["clashing"]
    assert "10.201.0.0/24 dev uplink" in a.contents()


def test_a_node_on_loopback_works_alone(hosts):
    a = hosts.add("a")
    a.address = "127.0.0.1"
    web = hosts.place("web", a, service="web", publish=80, app="10.200.0.1", ingress="10.207.0.1")
    hosts.apply()
    web.serve()
    assert (a.ask("127.0.0.1", 80), web.ask(hosts.services["app", "web"])) == ("web", "web")


def test_two_agents_on_one_machine_leave_each_other_alone(hosts, tmp_path):
    a = hosts.add("a")
    hosts.world.serve()
    hosts.place("mine", a, bridge="172.26.64.9")
    hosts.apply()
    folders = NamespaceFolders(tmp_path / "second")
    second, theirs = Kernel(Names("f" * 8), folders), Place("t", folders.namespace("t"), hosts)
    with netns.inside(a.path):
        wire = Wire(None, (Namespace("t", bridge_address=number("172.26.64.10")),))
        assert second.apply(wire, a.address) == Wired()
    a.tidy()
    assert f"Removed the nftables table {a.names.table}." in a.remove_all()
    assert theirs.ask(WORLD) == "world"
    with netns.inside(a.path):
        second.remove_all()
    with pytest.raises(subprocess.CalledProcessError):
        a.shell("ip -o link | grep -E ': r[bvx]'")


@pytest.fixture
def loads(monkeypatch):
    """The texts that nft has taken."""
    texts, load = [], firewall.load
    monkeypatch.setattr(firewall, "load", lambda text: (load(text), texts.append(text)))
    return texts


def table_of(host):
    """Whatever the order in which its parts came."""
    listed = json.loads(host.shell(f"nft --json list table ip {host.names.table}"))["nftables"]
    parts = defaultdict(list)
    for kind, part in (pair for each in listed for pair in each.items()):
        part.pop("handle", None)
        if "elem" in part:
            part["elem"].sort(key=str)
        parts[kind, part.get("chain") or part.get("name")].append(part)
    return parts


def test_one_change_among_many_services_sends_only_what_differs(hosts, loads):
    a, b = hosts.add("a"), hosts.add("b")
    hosts.place("caller", a, app="10.200.0.250")
    for n in range(1, 100):
        places = {"app": f"10.200.0.{n}", "ingress": f"10.207.0.{n}"}
        hosts.place(f"s{n}", b, service=f"s{n}", publish=9000 + n, **places)
    a.apply()
    del hosts.members["s50"], loads[:]
    assert a.apply() == Wired()
    (text,) = loads
    assert (len(text.splitlines()) < 15, "delete table" in text) == (True, False)


def test_any_series_of_changes_leaves_the_table_that_a_new_agent_would_load(hosts, loads):
    a, b, random = hosts.add("a"), hosts.add("b"), Random(0)
    hosts.place("caller", a, publish=80, app="10.200.0.250", ingress="10.207.0.250")
    a.apply()
    for _ in range(8):
        del loads[:]
        for n in (random.randrange(1, 9) for _ in range(5)):
            places = {"app": f"10.200.0.{n}", "ingress": f"10.207.0.{n}"}
            hosts.place(str(n), b, service=f"s{n % 3}", **places)
            port = IngressEntry(9000 + n % 5, 80 + n, random.choice(["", "udp"]), 1 + n % 4)
            serving = random.random() < 0.6
            hosts.members[str(n)] = replace(hosts.members[str(n)], ingress=(port,), serving=serving)
            b.fenced = random.random() < 0.1
            assert a.apply() == Wired()
        assert not any("delete table" in each for each in loads)
        changed = table_of(a)
        a.restart_agent()
        a.apply()
        assert table_of(a) == changed


def test_a_saved_copy_of_the_table_that_was_put_back_is_replaced_at_the_next_change(hosts):
    a, b = hosts.add("a"), hosts.add("b")
    hosts.place("task", a, app="10.200.0.1")
    a.apply()
    saved, b.fenced = a.shell("nft list ruleset"), True
    a.apply()
    with netns.inside(a.path):
        firewall.load(f"flush ruleset\n{saved}")
    hosts.place("other", a, service="web", app="10.200.0.2")
    assert a.apply() == Wired()
    assert b.address not in a.shell("nft list ruleset")


def test_the_first_packet_reaches_a_new_task_while_other_links_change(tmp_path):
    def first_answer(folder):
        folder.mkdir()
        with closing(Hosts(folder)) as hosts:
            a = hosts.add("a")
            task = hosts.place("task", a, bridge="172.26.64.2", ports=(PortLease("p", 80, 8000),))
            hosts.apply()
            task.serve()
            return hosts.world.ask(a.address, 80, UDP)

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(first_answer, (tmp_path / str(n) for n in range(60)))) == {"task"}
