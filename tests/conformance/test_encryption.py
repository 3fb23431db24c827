"""The encrypted overlay, under real agents and a real server. Nomad has no such feature."""

import secrets
import sys
import urllib.request
from contextlib import closing
from itertools import pairwise

import pytest

from tests.conformance import jobs
from tests.conformance.cluster import ROOST, holds, wait
from tests.conformance.jobs import block
from tests.conformance.lab import Lab
from tests.conformance.releases import LAST_RELEASE, NEEDS_LAST_RELEASE, upgrade
from tests.node.network.capture import capture, shows, udp_ports

pytestmark = pytest.mark.needs_root("nft", "busybox", "wireguard-go")

ENCRYPTION = "/v1/operator/network/encryption"
PER_SECOND = 100
# Each sends the other full TCP segments on one connection, and numbered datagrams, which it notes.
TALKER = f"""
import itertools, socket, sys, threading, time
role, notes = sys.argv[1:]
datagrams = socket.socket(type=socket.SOCK_DGRAM)
datagrams.bind(("", 9001))
if role == "listen":
    line = socket.create_server(("", 9000)).accept()[0]
else:
    while (line := socket.socket()).connect_ex((role, 9000)):
        time.sleep(0.1)
def note(kind, read):
    with open(f"{{notes}}-{{kind}}", "wb", buffering=0) as file:
        while data := read():
            file.write(data.strip() + b"\\n")
stream = line.makefile("rb")
def pour():
    for number in itertools.count():
        line.sendall(b"%-5000d\\n" % number)
        time.sleep(1 / {PER_SECOND})
threading.Thread(target=note, args=("udp", lambda: datagrams.recv(99))).start()
threading.Thread(target=note, args=("tcp", stream.readline)).start()
threading.Thread(target=pour).start()
peer = line.getpeername()[0]
for number in itertools.count():
    datagrams.sendto(b"%d" % number, (peer, 9001))
    time.sleep(1 / {PER_SECOND})
"""


class NatLab(Lab):
    """The node `hidden` is behind a router that masquerades it, and lets nothing new in."""

    def command(self, name, argv):
        argv = super().command(name, argv)
        if name != "hidden":
            return argv
        hosts = self.hosts
        hosts.run(name, "ip", "addr", "flush", "uplink")
        hosts.add("router")
        router = f"""
            ip link add lan type veth peer name behind netns {hosts.holders[name].pid}
            ip addr add 192.168.7.1/24 dev lan; ip link set lan up
            echo 1 > /proc/sys/net/ipv4/ip_forward
            nft 'add table nat; add chain nat out {{ type nat hook postrouting priority 100; }}'
            nft add rule nat out oifname uplink masquerade random"""
        hosts.run("router", "sh", "-ec", router)
        hidden = """ip link set uplink down; ip addr add 192.168.7.2/24 dev behind
                    ip link set behind up; ip route add default via 192.168.7.1"""
        hosts.run(name, "sh", "-ec", hidden)
        return argv[: argv.index("--advertise")]


@pytest.fixture
def lab(tmp_path):
    with closing(NatLab(tmp_path, heartbeat_timeout=30)) as lab:
        lab.put("/v1/network/app", {"Subnet": "10.200.0.0/24"})
        yield lab


def publish(lab, node):
    """Returns the page that it serves, which is in no job file, and so on no node's link."""
    (site := lab.root / "site").mkdir()
    (site / "index.html").write_text(page := secrets.token_hex(16) * 5000)
    port = block('port "http"', to=8000, static=8080, host_network="ingress")
    network = block("network", port, mode="overlay/app", aliases=["web"])
    script = f"exec busybox httpd -f -p 8000 -h {site}"
    lab.submit(jobs.job("web", network, jobs.on(node), script=script))
    jobs.runs(lab, "web", 1)
    return page


def fetch(lab, host):
    with urllib.request.urlopen(f"http://{lab.hosts.addresses[host]}:8080/", timeout=5) as reply:
        return reply.read().decode()


def on_app(name, node, script, **options):
    network = block("network", mode="overlay/app")
    return jobs.job(name, network, jobs.on(node), script=script, **options)


def test_a_capture_between_hosts_shows_no_payload_until_encryption_is_turned_off(lab, tmp_path):
    lab.add_nodes("a", "b")
    page = publish(lab, "a")

    def overhear(name):
        """A task on b gets the page, and so does a client of b's ingress port."""
        script = f"until busybox wget -qO {tmp_path}/{name} http://web:8000/; do sleep 0.2; done"
        with capture("to-a") as packets:
            lab.submit(on_app(name, "b", script, type="batch"))
            wait(lambda: (tmp_path / name).read_text() == page, "the task to get the page")
            assert wait(lambda: fetch(lab, "b"), "the ingress port") == page
        assert sum(map(len, packets)) > 2 * len(page)
        return udp_ports(packets), shows(packets, page[:32].encode())

    assert overhear("encrypted") == ({4647}, False)
    assert lab.roost("network", "encryption", "off") == "Encryption is off.\n"
    ports, is_shown = overhear("plain")
    assert (4789 in ports, is_shown) == (True, True)


def test_turning_it_on_waits_for_a_closed_port_and_interrupts_nothing_for_a_second(lab, tmp_path):
    lab.roost("network", "encryption", "off")
    lab.add_nodes("a", "b")
    (tmp_path / "talker.py").write_text(TALKER)
    talk = f"exec {sys.executable} {tmp_path}/talker.py"
    lab.submit(on_app("first", "a", f"{talk} listen {tmp_path}/heard-a"))
    (first,) = jobs.runs(lab, "first", 1)
    address = lab.get(f"/v1/allocation/{first['ID']}")["NetworkStatus"]["Address"]
    lab.submit(on_app("second", "b", f"{talk} {address} {tmp_path}/heard-b"))
    notes = [tmp_path / f"heard-{host}-{kind}" for host in "ab" for kind in ("tcp", "udp")]

    def numbers(path):
        return sorted(map(int, path.read_bytes().split(b"\n")[:-1]))

    def go_on_talking():
        goals = {each: len(wait(lambda n=each: numbers(n), each.name)) + 50 for each in notes}
        wait(lambda: all(len(numbers(each)) > goals[each] for each in notes), "more talk")

    go_on_talking()
    wall = "table ip wall { chain c { type filter hook input priority 0; udp dport 4647 drop; }; }"
    lab.hosts.run("b", "nft", wall)
    lab.roost("network", "encryption", "on", "--detach")
    closed = "it has no handshake with node b; is UDP port 4647 open?"
    wait(lambda: closed in lab.roost("network", "encryption"), "the closed port to be named")
    go_on_talking()
    assert lab.get(ENCRYPTION)["Stage"] == "preparing"

    lab.hosts.run("b", "nft", "delete table ip wall")
    assert lab.roost("network", "encryption", "on").startswith("Encryption is on.")
    go_on_talking()
    with capture("to-a") as packets:
        go_on_talking()
    assert udp_ports(packets) == {4647}
    # Losses are counted and not timed, since a busy machine stalls the talkers themselves.
    for each in notes:
        assert max(after - before for before, after in pairwise(numbers(each))) < PER_SECOND
    assert [len(lab.allocations(name)) for name in ("first", "second")] == [1, 1]


def test_a_node_behind_nat_serves_through_its_peer(lab):
    lab.add_nodes("a", "hidden")
    page = publish(lab, "hidden")
    assert wait(lambda: fetch(lab, "a"), "the ingress port") == page
    assert lab.get(f"/v1/node/{lab.nodes['hidden'].id}")["Address"] == "192.168.7.2"


def test_wireguard_outlives_the_agents_and_the_next_ones_take_it_over(lab):
    agents = lab.add_nodes("a", "b")
    page = publish(lab, "a")
    wait(lambda: fetch(lab, "b"), "the ingress port")
    links = lab.hosts.run("a", "ip", "-o", "link")
    assert f"rw{agents[0].id[:6]}" in links
    agents[0].stop()
    agents[1].kill()
    holds(lambda: fetch(lab, "b") == page, "requests are answered", seconds=1)
    for each in agents:
        each.start()
    holds(lambda: fetch(lab, "b") == page, "requests are answered", seconds=4)
    assert lab.hosts.run("a", "ip", "-o", "link") == links


@NEEDS_LAST_RELEASE
def test_a_cluster_of_the_last_release_stays_plain_until_it_is_upgraded_and_told(tmp_path):
    with closing(Lab(tmp_path, heartbeat_timeout=30, program=LAST_RELEASE)) as lab:
        lab.put("/v1/network/app", {"Subnet": "10.200.0.0/24"})
        a, b = lab.add_nodes("a", "b")
        page, lab.program = publish(lab, "a"), ROOST
        upgrade(lab.server)
        upgrade(a)
        lab.wait_for_leader()
        wait(lambda: len(lab.get(ENCRYPTION)["Obstacles"]) == 1, "one node to be upgraded")
        refusal = lab.roost("network", "encryption", "on", exits=(1,))
        assert "would cut off node b: its agent is too old for WireGuard; upgrade it" in refusal
        assert wait(lambda: fetch(lab, "b"), "the ingress port") == page

        upgrade(b)
        wait(lambda: not lab.get(ENCRYPTION)["Obstacles"], "both nodes to be upgraded")
        assert lab.get(ENCRYPTION)["Stage"] == "off"
        lab.roost("network", "encryption", "on")
        with capture("to-a") as packets:
            assert fetch(lab, "b") == page
        assert (udp_ports(packets), len(lab.allocations("web"))) == ({4647}, 1)
