"""Hosts as network namespaces on one switch, each with a real Kernel, and no agent.

Tasks are pretence: the test itself opens sockets in their namespaces.
"""

import select
import socket
import subprocess
import threading
from contextlib import suppress
from ipaddress import IPv4Address

from msgspec.structs import replace

from roost.model.network import DEFAULT_CLUSTER_RANGE, INGRESS, INGRESS_SUBNET, Attachment
from roost.model.overlay import (
    IngressEntry,
    Member,
    NetworkEntry,
    Overlay,
    PeerEntry,
    ServiceEntry,
)
from roost.node.network import netns
from roost.node.network.kernel import Kernel
from roost.node.network.names import Names
from roost.node.network.netns import NamespaceFolders
from roost.node.network.wireguard.daemon import Daemon
from roost.node.network.wireguard.support import private_key, public_key
from roost.runner.events import Namespace, Wire, Wired

TCP, UDP = socket.SOCK_STREAM, socket.SOCK_DGRAM
NETWORKS = {"app": "10.200.0.0/24", "db": "10.201.0.0/24", INGRESS: INGRESS_SUBNET}
WORLD = "192.0.2.1"
SILENCE = "silence"
REFUSED = "refused"


def number(address):
    return int(IPv4Address(address))


class Place:
    """A network namespace."""

    def __init__(self, name, path, lab):
        self.name, self.path, self._lab = name, path, lab

    def shell(self, script):
        with netns.inside(self.path):
            return subprocess.check_output(["sh", "-ec", script], text=True)

    def socket(self, kind=TCP):
        opened = netns.socket_in(self.path, socket.AF_INET, kind)
        opened.settimeout(2)
        self._lab.sockets.append(opened)
        return opened

    def serve(self, port=8000, address=""):
        """Answers whatever comes, on TCP and UDP, with its own name and the caller's address."""
        stream, datagrams = self.socket(TCP), self.socket(UDP)
        for each in (stream, datagrams):
            each.bind((address, port))
        stream.listen()
        self._lab.start(self._answer, [stream, datagrams])
        return self

    def _answer(self, sockets):
        listener = sockets[0]
        while not self._lab.closing:
            for each in select.select(sockets, [], [], 0.02)[0]:
                with suppress(OSError):
                    if each is listener:
                        sockets.append(listener.accept()[0])
                        self._lab.sockets.append(sockets[-1])
                    elif each.type == UDP:
                        caller = each.recvfrom(99)[1]
                        each.sendto(f"{self.name} {caller[0]}".encode(), caller)
                    elif each.recv(99):
                        each.send(f"{self.name} {each.getpeername()[0]}".encode())
                    else:
                        sockets.remove(each)

    def connect(self, address, port=8000, kind=TCP):
        client = self.socket(kind)
        client.connect((address, port))
        return client

    def ask(self, address, port=8000, kind=TCP, wait_s=2):
        """Who answers."""
        client = self.socket(kind)
        client.settimeout(wait_s)
        return who(client, (address, port))

    def is_cut_off_from(self, address, port=8000):
        return self.ask(address, port, wait_s=0.2) in (SILENCE, REFUSED)


def who(client, target=None):
    try:
        if target:
            client.connect(target)
        client.send(b"?")
        return client.recv(99).decode().split()[0]
    except TimeoutError:
        return SILENCE
    except OSError:
        return REFUSED


class Host(Place):
    def __init__(self, name, folder, lab, address, gateway):
        super().__init__(name, folder / "netns", lab)
        self.address, self.gateway = address, gateway
        self.names, self.folders = Names(name * 8), NamespaceFolders(folder)
        self.namespaces, self.fenced, self.encryption = {}, False, "off"
        self.key = public_key(private_key(folder, self.names.node_id))
        self.kernel = Kernel(self.names, self.folders)

    def restart_agent(self):
        self.kernel.close()
        self.kernel = Kernel(self.names, self.folders)

    def apply(self, confirmed=True):
        with netns.inside(self.path):
            return self.kernel.apply(self._wire(confirmed), self.address)

    def tidy(self):
        with netns.inside(self.path):
            self.kernel.tidy(self._wire(True), self.address)

    def follow_handshakes(self):
        """Whether none is missing."""
        with netns.inside(self.path):
            self.kernel.follow_handshakes()
        return not self.kernel.wireguard.awaits_handshakes

    def remove_all(self):
        with netns.inside(self.path):
            return self.kernel.remove_all()

    def contents(self):
        return self.shell("ip -o link; ip -4 route; nft --stateless list ruleset")

    def _wire(self, confirmed):
        view = replace(self._lab.view(), encryption=self.encryption)
        return Wire(view, tuple(self.namespaces.values()), confirmed=confirmed)


class Hosts:
    def __init__(self, folder):
        self.sockets, self.closing = [], False
        self.hosts, self.members, self.services = [], {}, {}
        self.internal, self.jobs = set(), []
        self._folder, self._threads = folder, []
        self.world = Place("world", folder / "world", self)
        netns.make(self.world.path)
        self.world.shell(
            f"""ip link set lo up; ip link add switch type bridge
                ip addr add {WORLD}/24 dev switch; ip link set switch up"""
        )

    def add(self, name, mtu=1500):
        last = len(self.hosts) + 11
        (self._folder / name).mkdir()
        host = Host(name, self._folder / name, self, f"192.0.2.{last}", f"198.18.0.{last}")
        netns.make(host.path)
        self.world.shell(
            f"""ip link add to-{name} type veth peer name uplink netns {host.path}
                ip link set to-{name} master switch up"""
        )
        host.shell(
            f"""ip link set lo up; ip addr add {host.address}/24 dev uplink
                ip link set uplink mtu {mtu} up; ip route add default via {WORLD}
                echo 1 > /proc/sys/net/ipv4/conf/all/rp_filter"""
        )
        # Asked about a link, the kernel takes note of its carrier now, and not within a second.
        self.world.shell(f"ip link show to-{name}; ip link show switch")
        self.hosts.append(host)
        return host

    def place(
        self, name, host, *, service="", aliases=(), publish=0, ports=(), bridge="", **places
    ):
        """Gives a task its addresses, by network. It gets its namespace at the next `apply`."""
        names = (service, *aliases) if service else aliases
        attachments = tuple(
            Attachment(network, number(address), *(() if network == INGRESS else (names, aliases)))
            for network, address in places.items()
        )
        for key in ((each.network, name) for each in attachments for name in each.services):
            self.services.setdefault(key, f"198.19.0.{len(self.services) + 1}")
        host.namespaces[name] = Namespace(name, attachments, number(bridge or 0), ports)
        self.members[name] = Member(
            id=name,
            node_id=host.names.node_id,
            attachments=attachments,
            ingress=(IngressEntry(publish, 8000),) if publish else (),
            serving=True,
            standby=bool(aliases),
        )
        return Place(name, host.folders.namespace(name), self)

    def view(self):
        return Overlay(
            cluster_range=DEFAULT_CLUSTER_RANGE,
            networks=tuple(
                NetworkEntry(name, subnet, vni, internal=name in self.internal)
                for vni, (name, subnet) in enumerate(NETWORKS.items(), 5000)
            ),
            peers=tuple(
                PeerEntry(h.names.node_id, h.address, number(h.gateway), h.fenced, h.key)
                for h in self.hosts
            ),
            services=tuple(ServiceEntry(*key, number(at)) for key, at in self.services.items()),
            members=tuple(self.members.values()),
            jobs=tuple(self.jobs),
        )

    def apply(self):
        for host in self.hosts:
            assert host.apply() == Wired()

    def start(self, work, *arguments):
        self._threads.append(threading.Thread(target=work, args=arguments))
        self._threads[-1].start()

    def close(self):
        self.closing = True
        for thread in self._threads:
            thread.join()
        for each in self.sockets:
            each.close()
        for host in self.hosts:
            host.kernel.close()
            Daemon(host.names.wireguard).stop()
            for id in host.folders.listed():
                host.folders.remove(id)
            netns.release(host.path)
        netns.release(self.world.path)
