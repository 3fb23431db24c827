"""The encrypted overlay, with wireguard-go, and with the kernel's WireGuard too if it has that."""

import os
import secrets
import socket
import stat
from contextlib import contextmanager
from functools import partial
from itertools import pairwise

import pytest

from roost.model.encryption import STAGES, WIREGUARD_PORT, stand_in_key
from roost.node.network import netns
from roost.node.network.ports import VXLAN_PORT
from roost.node.network.wireguard import device, support
from roost.node.network.wireguard.daemon import Daemon
from roost.node.network.wireguard.in_kernel import InKernel
from roost.node.network.wireguard.support import Support, wireguard_offer, wireguard_support
from roost.runner.events import Wired
from tests.conformance.cluster import processes_in, wait
from tests.node.network.capture import capture, is_fragment, shows, udp_ports
from tests.node.network.hosts import SILENCE, UDP, who

pytestmark = pytest.mark.needs_root("nft", "ip", "wireguard-go")

WEB, CALLER = "10.200.0.1", "10.200.0.2"
SECRET = b"the-payload-of-a-task"
_IP_MTU_DISCOVER, _NEVER_FRAGMENT = 10, 2


@pytest.fixture(autouse=True, params=sorted({"wireguard-go", wireguard_support().by} - {""}))
def implementation(request, monkeypatch):
    monkeypatch.setattr(device, "wireguard_support", lambda: Support(request.param))
    return request.param


class Pair:
    """The task `web` on the host a, and `caller` on b."""

    def __init__(self, hosts, stage="on", prepare=lambda pair: None):
        # The sockets of wireguard-go are named after the hosts, and all tests share one /run.
        self.a, self.b = (hosts.add(name + secrets.token_hex(3)) for name in "ab")
        self.hosts = hosts
        self.web = hosts.place("web", self.a, publish=80, app=WEB, ingress="10.207.0.1")
        self.caller = hosts.place("caller", self.b, app=CALLER)
        prepare(self)
        self.go_to(stage)
        self.web.serve()

    def go_to(self, stage, *which):
        for host in which or self.hosts.hosts:
            host.encryption = stage
            assert host.apply() == Wired()
        if not which:
            self.shake_hands()

    def shake_hands(self):
        hosts = self.hosts.hosts
        wait(lambda: sum(each.follow_handshakes() for each in hosts) == len(hosts), "handshakes")

    def capture(self):
        return capture(f"to-{self.a.name}", partial(netns.socket_in, self.hosts.world.path))

    def leaks(self):
        """Whether a datagram from a task on a can be read on the wire."""
        with self.capture() as packets:
            self.web.socket(UDP).sendto(SECRET, (CALLER, 9))
        return shows(packets, SECRET)

    def stream(self):
        """Both ends of a connection."""
        listener = self.web.socket()
        listener.bind(("", 0))
        listener.listen()
        client = self.caller.connect(WEB, listener.getsockname()[1])
        self.hosts.sockets.append(server := listener.accept()[0])
        return client, server


def exchange(hosts, ends):
    """Enough in each direction to fill packets."""
    data = SECRET * 20_000
    for sender, receiver in ends, ends[::-1]:
        for each in ends:
            each.settimeout(30)
        hosts.start(sender.sendall, data)
        assert receiver.makefile("rb").read(len(data)) == data


def mtu_of(task):
    return int(task.shell("ip -o link show eth0").split()[4])


@contextmanager
def control_of(host, implementation):
    with netns.inside(host.path):
        yield (InKernel if implementation == "kernel" else Daemon)(host.names.wireguard)


@pytest.mark.parametrize(("stage", "port"), [("on", WIREGUARD_PORT), ("off", VXLAN_PORT)])
def test_the_wire_shows_a_payload_only_with_encryption_off(hosts, stage, port):
    pair = Pair(hosts, stage)
    with pair.capture() as packets:
        exchange(hosts, pair.stream())
        assert hosts.world.ask(pair.b.address, 80) == "web"
    assert (udp_ports(packets), shows(packets, SECRET)) == ({port}, stage == "off")
    assert shows(packets, b"web 198.18") == (stage == "off")


def test_a_full_packet_crosses_whole(hosts):
    pair = Pair(hosts)
    sender, receiver = pair.caller.socket(UDP), pair.web.socket(UDP)
    receiver.bind(("", 9000))
    sender.setsockopt(socket.IPPROTO_IP, _IP_MTU_DISCOVER, _NEVER_FRAGMENT)
    with pair.capture() as packets:
        sender.sendto(bytes(1390 - 28), (WEB, 9000))
        assert len(receiver.recv(9999)) == 1390 - 28
        exchange(hosts, pair.stream())
    assert (mtu_of(pair.web), max(map(len, packets))) == (1390, 1500)
    assert not any(map(is_fragment, packets))
    pair.caller.socket(UDP).sendto(bytes(9000), (WEB, 9000))
    assert len(receiver.recv(9999)) == 9000


def test_a_connection_works_at_every_step_on_and_off_again_while_one_node_lags(hosts):
    pair = Pair(hosts, "off")
    ends, before = pair.stream(), pair.a.shell("ip -o link; ip -4 route; ip -4 addr")
    exchange(hosts, ends)
    for _, stage in pairwise((*STAGES, *STAGES[-2::-1])):
        for host in pair.a, pair.b:
            pair.go_to(stage, host)
            exchange(hosts, ends)
            assert pair.caller.ask(WEB, kind=UDP) == "web"
        pair.shake_hands()
        assert mtu_of(pair.web) == (1390 if stage == "on" else 1450)
        assert pair.leaks() == (stage in ("off", "preparing"))
    assert pair.a.shell("ip -o link; ip -4 route; ip -4 addr") == before


def test_only_behind_wireguard_go_does_a_tunnel_wait_for_more_segments(hosts, implementation):
    pair = Pair(hosts)
    setting = f"/sys/class/net/{pair.a.names.tunnel(5000)}/gro_flush_timeout"
    read = f"unshare --mount sh -c 'mount -t sysfs sysfs /sys; cat {setting}'"
    assert bool(int(pair.a.shell(read))) == (implementation == "wireguard-go")
    pair.go_to("off")
    assert int(pair.a.shell(read)) == 0


def test_plain_packets_are_dropped_whichever_address_they_claim(hosts):
    pair = Pair(hosts)
    receiver = pair.web.socket(UDP)
    receiver.bind(("", 9000))
    pair.go_to("off", pair.b)
    pair.caller.socket(UDP).sendto(b"plain", (WEB, 9000))
    pair.a.shell("echo 0 | tee /proc/sys/net/ipv4/conf/*/rp_filter")
    pair.b.shell(
        f"""ip addr add 246.18.0.12/32 dev uplink
            ip link set {pair.b.names.tunnel(5000)} type vxlan local 246.18.0.12"""
    )
    with pair.capture() as packets:
        pair.caller.socket(UDP).sendto(b"disguised", (WEB, 9000))
    assert shows(packets, b"disguised")
    pair.b.shell("ip addr del 246.18.0.12/32 dev uplink")
    pair.b.restart_agent()
    pair.go_to("on")
    pair.caller.socket(UDP).sendto(b"encrypted", (WEB, 9000))
    assert receiver.recv(99) == b"encrypted"


def test_the_device_is_no_way_to_a_nodes_own_programs(hosts):
    pair = Pair(hosts)
    pair.a.serve(22)
    assert pair.b.ask(pair.a.address, 22) == pair.a.name
    assert pair.b.is_cut_off_from("246.18.0.11", 22)
    assert pair.caller.is_cut_off_from("246.18.0.11", 22)


def test_a_fence_cuts_an_open_connection_and_forgets_the_key(hosts, implementation):
    pair = Pair(hosts)
    flow = pair.caller.connect(WEB, kind=UDP)
    assert who(flow) == "web"
    pair.b.fenced = True
    pair.a.apply()
    flow.settimeout(0.3)
    with control_of(pair.a, implementation) as control:
        assert (who(flow), control.peers()) == (SILENCE, {})
    pair.b.apply()
    pair.b.fenced = False
    pair.go_to("on")
    assert pair.caller.ask(WEB) == "web"


def hide_b_behind_nat(pair):
    router = pair.hosts.add("router")
    pair.hosts.hosts.remove(router)
    pair.b.address = "192.168.7.2"
    pair.b.shell("ip link del uplink")
    router.shell(
        f"""ip link add lan type veth peer name uplink netns {pair.b.path}
            ip addr add 192.168.7.1/24 dev lan; ip link set lan up
            echo 1 > /proc/sys/net/ipv4/ip_forward
            nft 'add table nat; add chain nat out {{ type nat hook postrouting priority 100; }}'
            nft add rule nat out oifname uplink masquerade random"""
    )
    pair.b.shell(
        """ip addr add 192.168.7.2/24 dev uplink; ip link set uplink up
           ip route add default via 192.168.7.1"""
    )
    pair.router = router


def test_a_node_behind_nat_is_reached_even_after_its_peers_agent_has_restarted(hosts):
    pair = Pair(hosts, prepare=hide_b_behind_nat)
    try:
        pair.caller.serve()
        assert pair.web.ask(CALLER) == "caller"
        pair.a.restart_agent()
        assert pair.a.apply(confirmed=False) == Wired()
        assert pair.web.ask(CALLER) == "caller"
        exchange(hosts, pair.stream())
    finally:
        netns.release(pair.router.path)


@pytest.fixture
def changes(monkeypatch, implementation):
    """The keys that were removed and put, each time."""
    kind = InKernel if implementation == "kernel" else Daemon
    made, change = [], kind.change

    def noted(control, removed, put):
        made.append((list(removed), list(put)))
        change(control, removed, put)

    monkeypatch.setattr(kind, "change", noted)
    return made


def test_a_first_handshake_that_fails_is_begun_anew(hosts, changes):
    pair = Pair(hosts, "off")
    pair.go_to("on", pair.a)
    wait(lambda: pair.a.follow_handshakes() or len(changes) == 3, "two more tries")
    assert changes == [([], [pair.b.key]), *[([pair.b.key], [pair.b.key])] * 2]


def test_a_new_agent_keeps_the_sessions_and_changes_one_peer_alone(hosts, implementation, changes):
    pair = Pair(hosts)
    with control_of(pair.a, implementation) as control:
        before = control.peers()
    changes.clear()
    pair.a.restart_agent()
    pair.a.apply()
    with control_of(pair.a, implementation) as control:
        assert (changes, control.peers()) == ([], before)
    c = hosts.add("c")
    pair.a.apply()
    assert changes == [([], [c.key])]


def test_a_new_agent_finds_each_of_many_peers(hosts, implementation):
    pair = Pair(hosts)
    with control_of(pair.a, implementation) as control:
        (state,) = control.peers().values()
        many = {
            stand_in_key(str(n)): state._replace(address=f"246.18.{n // 200 + 1}.{n % 200 + 1}")
            for n in range(300)
        }
        control.change((), {key: each._replace(endpoint=None) for key, each in many.items()})
        found = control.peers()
        assert {key: found[key].address for key in many} == {k: e.address for k, e in many.items()}
        pair.a.restart_agent()
        pair.a.apply()
        assert list(control.peers()) == [pair.b.key]


def test_a_peer_with_a_new_key_is_reached(hosts):
    pair = Pair(hosts)
    (path,) = pair.b.folders.data_dir.glob("wireguard-*.key")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    path.write_text("damaged")
    pair.b.key = wireguard_offer(pair.b.folders.data_dir, pair.b.names.node_id).public_key
    pair.b.restart_agent()
    pair.go_to("on")
    assert pair.caller.ask(WEB) == "web"


@pytest.mark.parametrize(
    "damage", ["ip link del {link}; nft flush ruleset", "ip link set {link} down"]
)
def test_without_the_device_nothing_is_sent_in_plain_text_and_it_comes_back(hosts, damage):
    pair = Pair(hosts)
    pair.a.shell(damage.format(link=pair.a.names.wireguard))
    assert not pair.leaks()
    pair.a.tidy()
    pair.shake_hands()
    assert pair.caller.ask(WEB) == "web"


def test_a_taken_port_is_named_and_starts_no_task_but_holds_up_no_confirmation(hosts):
    pair = Pair(hosts, "off")
    squatter = pair.a.socket(UDP)
    squatter.bind(("", WIREGUARD_PORT))
    hosts.place("late", pair.a, app="10.200.0.3")
    pair.a.encryption = "on"
    fault = "cannot set up WireGuard: another program has UDP port 4647"
    assert (pair.a.apply(), pair.a.kernel.fault) == (Wired({"late": fault}), fault)
    assert not pair.leaks()
    squatter.close()
    pair.go_to("on")
    assert (pair.caller.ask(WEB), pair.a.kernel.fault) == ("web", "")


def test_a_node_that_prepares_names_the_peers_that_do_not_answer(hosts):
    pair = Pair(hosts, "off")
    pair.go_to("preparing", pair.a)
    assert pair.a.kernel.wireguard.unreached == (pair.b.names.node_id,)
    pair.go_to("preparing")
    assert pair.a.kernel.wireguard.unreached == ()


def test_nothing_is_left_after_a_removal(hosts):
    pair = Pair(hosts)
    assert f"Removed the interface {pair.a.names.wireguard}." in pair.a.remove_all()
    assert pair.a.names.wireguard not in pair.a.contents()
    assert not os.path.lexists(f"/var/run/wireguard/{pair.a.names.wireguard}.sock")
    wait(lambda: not processes_in(pair.a.folders.data_dir), "wireguard-go to exit")


def test_a_node_on_loopback_makes_no_device(hosts):
    a = hosts.add("a")
    a.address, a.encryption = "127.0.0.1", "on"
    web = hosts.place("web", a, service="web", app=WEB)
    hosts.apply()
    assert web.serve().ask(hosts.services["app", "web"]) == "web"
    assert a.names.wireguard not in a.contents()


def test_a_machine_without_wireguard_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setattr(support, "_kernel_has_it", lambda: False)
    monkeypatch.setattr(support, "DAEMON", "wireguard-gone")
    note = "its kernel has no WireGuard; install wireguard-gone"
    assert (wireguard_offer(tmp_path, "n1"), list(tmp_path.iterdir())) == (("", note), [])
