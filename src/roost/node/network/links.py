"""The node's bridges, tunnels and veths, and the routes and neighbours on them.

It reads the kernel once, and from then on changes only what differs. A link is brought up last, so
one that is down is half made or cut off, and is never believed. Use it from one thread alone.
"""

import errno
import socket
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from ipaddress import IPv4Network
from pathlib import Path
from typing import Any, NamedTuple

from pyroute2 import IPRoute, NetlinkError

from roost.model.network import address_text
from roost.node.network import netns
from roost.node.network.names import Names, mac_of
from roost.node.network.plan import Entry, Interface, Neighbour, Remote, Route, Segment
from roost.node.network.ports import VXLAN_PORT

_VXLAN_OVERHEAD, _WIREGUARD_OVERHEAD, _USUAL_MTU = 50, 60, 1500
_MAIN_TABLE, _LINK_SCOPE, _ON_LINK, _NO_PREFIX_ROUTE, _UP = 254, 253, 4, 0x200, 1
_HOST_SCOPE, _NO_ARP, _LOOSE, _LARGEST_PACKET = 254, 0x80, 2, 65535
_RUNNING, _CARRIER_WAIT_S = 0x40, 1.5
_PERMANENT, _STATIC = 0x80, 0x42
_IN_DEVICE, _IN_BRIDGE = 2, 4  # Whose forwarding table an entry is for.
_ALREADY_GONE = (errno.ENOENT, errno.ESRCH, errno.ENODEV)
_GRO_WAIT_NS = 50_000  # Only for TCP's next segment, and not after the last of a write.
_ANY_ADDRESS = "0.0.0.0"
_SETTINGS = Path("/proc/sys/net")


class LinkState(NamedTuple):
    number: int
    up: bool
    mtu: int
    master: int = 0
    identity: str = ""  # A bridge's MAC, or the address that a tunnel or WireGuard sends from.
    kind: str = ""  # Tells the kernel's WireGuard from wireguard-go.
    gro_wait_ns: int = 0


class Links:
    """Its methods raise OSError."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._route = IPRoute(groups=0)
        self._uplinks: dict[str, tuple[str, int]] = {}
        self._loosened: set[int] = set()
        self._inner_routes: dict[str, frozenset[str]] = {}  # By veth.
        with _doing("read the node's links"):
            found = (each for each in self._route.get_links() if names.owns(each.get("ifname")))
            self._links = {each.get("ifname"): _link(each) for each in found}
            self._entries = set(self._read_entries())
            if link := self._links.get(names.wireguard):
                held = self._route.get_addr(socket.AF_INET)
                identity = next((e.get("local") for e in held if e["index"] == link.number), "")
                self._links[names.wireguard] = link._replace(identity=identity)

    def close(self) -> None:
        self._route.close()

    def are_all_present(self) -> bool:
        present = self._names.present()
        return all(
            present.get(name) == link.number for name, link in self._links.items() if link.up
        )

    def has(self, segment: Segment) -> bool:
        bridge = self._links.get(segment.bridge)
        return bool(bridge and bridge.up and bridge.identity == mac_of(segment.gateway))

    def has_tasks(self, segment: Segment) -> bool:
        bridge = self._links.get(segment.bridge)
        veths = (link for name, link in self._links.items() if name.startswith(self._names.veths))
        return bridge is not None and any(
            each.up and each.master == bridge.number for each in veths
        )

    def is_plugged(self, interface: Interface) -> bool:
        veth, bridge = self._links.get(interface.veth), self._links.get(interface.segment.bridge)
        return bool(veth and bridge and veth.up and veth.master == bridge.number)

    def cut_off(self, but: Collection[str]) -> None:
        """Takes every other veth down, which is far quicker than deleting it."""
        for name, link in list(self._links.items()):
            if link.up and name.startswith(self._names.veths) and name not in but:
                with _doing(f"take {name} down", _ALREADY_GONE):
                    self._route.link("set", index=link.number, state="down")
                self._links[name] = link._replace(up=False)

    def delete_all(self, but: Collection[str]) -> None:
        for name in [each for each in self._links if each not in but]:
            self._delete(name)

    def build(self, segment: Segment, host: str, entries: set[Entry]) -> None:
        """A tunnel that sends from WireGuard's address sends nothing once that device is gone."""
        source, mtu = self._uplink(host)
        source = segment.source or source
        mtu -= _VXLAN_OVERHEAD * bool(segment.vni) + _WIREGUARD_OVERHEAD * segment.is_narrow
        if not self.has(segment):
            self._add_bridge(segment, mtu)
        self._set_mtu(segment.bridge, mtu)
        if segment.tunnel:
            tunnel = self._links.get(segment.tunnel)
            if not (tunnel and tunnel.up and tunnel.master == self._links[segment.bridge].number):
                self._add_tunnel(segment, source)
            self._set_mtu(segment.tunnel, mtu)
            if self._links[segment.tunnel].identity != source:
                self._send_from(segment.tunnel, "")  # Routes decide, while the remotes change.
        self.add_entries(entries)
        if segment.tunnel:
            self._send_from(segment.tunnel, source)
            self._gather_segments(segment)

    @property
    def has_wireguard(self) -> bool:
        return self._names.wireguard in self._links

    def wireguard(self, address: str, host: str) -> LinkState | None:
        """None unless it is there, and as it should be."""
        link, mtu = self._links.get(self._names.wireguard), self._wireguard_mtu(host)
        if link and link.identity == address:
            # It is read anew, since that of wireguard-go ends with the process.
            with _doing(f"read {self._names.wireguard}", _ALREADY_GONE):
                found = _link(self._route.get_links(link.number)[0])
                return link if found.up and found.mtu == mtu else None
        return None

    def add_wireguard(self, address: str, host: str, exists: bool) -> LinkState:
        """With `exists`, wireguard-go has made it."""
        name, mtu = self._names.wireguard, self._wireguard_mtu(host)
        if not exists:
            self._create(name, kind="wireguard", mtu=mtu)
        with _doing(f"set up {name}"):
            index, kind = socket.if_nametoindex(name), "tun" if exists else "wireguard"
            self._links[name] = LinkState(index, False, mtu)
            with suppress(FileNotFoundError):
                _set(f"ipv6/conf/{name}/disable_ipv6", 1)
            self._route.addr("add", index=index, address=address, prefixlen=32)
            self._route.link("set", index=index, mtu=mtu, state="up")
        self._links[name] = LinkState(index, True, mtu, identity=address, kind=kind)
        return self._links[name]

    def delete_wireguard(self) -> None:
        if self.has_wireguard:
            self._delete(self._names.wireguard)

    def build_gate(self) -> int:
        """Returns the index of its near end. What is sent into that arrives at this machine."""
        near, far = self._names.gate
        if not all(each in self._links and self._links[each].up for each in (near, far)):
            alike = {"address": mac_of(0), "mtu": _LARGEST_PACKET}
            index = self._create(near, kind="veth", peer={"ifname": far, **alike}, **alike)
            with _doing("set up the gate for published ports"):
                ends = {far: socket.if_nametoindex(far), near: index}
                self._set_switches(ends)
                # Without any address, the kernel's check of a packet's source can only fail.
                self._route.addr(
                    "add", index=ends[far], address="127.0.0.1", prefixlen=32, scope=_HOST_SCOPE
                )
                for name, number in ends.items():
                    self._route.link("set", index=number, flags=_UP | _NO_ARP, change=_UP | _NO_ARP)
                    self._links[name] = LinkState(number, True, _LARGEST_PACKET)
        return self._links[near].number

    def allow_other_ways_back(self, segments: Iterable[Segment], again: bool) -> None:
        """A proxy's requests and replies use different bridges, which a strict filter drops."""
        with _doing("let replies return to a proxy"):
            for name in (each.bridge for each in segments if each.vni and self.has(each)):
                if again or self._links[name].number not in self._loosened:
                    _set(f"ipv4/conf/{name}/rp_filter", _LOOSE)
                    self._loosened.add(self._links[name].number)

    def restore_switches(self) -> None:
        """Others reset them, as `sysctl --system` and the start of ufw do."""
        with _doing("keep the kernel forwarding"):
            self._set_switches([name for name, link in self._links.items() if link.up])

    def remove_entries(self, but: set[Entry], unless_replaced: bool = False) -> None:
        """A remote that `add_entries` replaces is never missing."""
        unwanted = self._entries - but
        if unwanted and unless_replaced:
            replaced = _remotes(but - self._entries)
            unwanted = {each for each in unwanted if each[:2] not in replaced}
        for entry in unwanted:
            with _doing(f"remove an entry of {entry.link}", _ALREADY_GONE):
                self._change("del", entry)
            self._entries.remove(entry)

    def add_entries(self, entries: set[Entry]) -> None:
        new = entries - self._entries
        former = _remotes(self._entries - entries) if new else {}
        for entry in new:
            is_route = isinstance(entry, Route)
            with _doing(f"route {entry[1]} to {entry.link}"):
                # A route that is there already is somebody else's, and must not be replaced.
                self._change("add" if is_route else "replace", entry)
            self._entries.add(entry)
            if replaced := former.get(entry[:2]):
                self._entries.remove(replaced)

    def plug(self, namespace: Path, interfaces: Sequence[Interface], anew: bool) -> None:
        for position, each in enumerate(interfaces):
            if anew or not self.is_plugged(each):
                self._add_veth(namespace, f"eth{position}", each)
            elif len(interfaces) > 1 and self._inner_routes.get(each.veth) != each.routes:
                with _doing("change a task's routes"), _route_inside(namespace) as route:
                    _set_routes(route, socket.if_nametoindex(f"eth{position}"), each)
            self._inner_routes[each.veth] = each.routes
            if (mtu := self._links[each.segment.bridge].mtu) != self._links[each.veth].mtu:
                with _doing("change a task's MTU"), _route_inside(namespace) as route:
                    route.link("set", index=socket.if_nametoindex(f"eth{position}"), mtu=mtu)
                self._set_mtu(each.veth, mtu)

    def _set_mtu(self, name: str, mtu: int) -> None:
        if (link := self._links[name]).mtu != mtu:
            with _doing(f"change the MTU of {name}"):
                self._route.link("set", index=link.number, mtu=mtu)
            self._links[name] = link._replace(mtu=mtu)

    def _send_from(self, tunnel: str, source: str) -> None:
        if (link := self._links[tunnel]).identity != source:
            with _doing(f"change the source of {tunnel}"):
                local = source or _ANY_ADDRESS
                self._route.link("set", index=link.number, kind="vxlan", vxlan_local=local)
            self._links[tunnel] = link._replace(identity=source)

    def _gather_segments(self, segment: Segment) -> None:
        """wireguard-go hands over packets singly. To wait for more saves a quarter of the work."""
        link, device = self._links[segment.tunnel], self._links.get(self._names.wireguard)
        wait_ns = _GRO_WAIT_NS if segment.source and device and device.kind == "tun" else 0
        if wait_ns != link.gro_wait_ns:
            with suppress(OSError):  # It only costs speed.
                netns.set_in_sysfs(f"class/net/{segment.tunnel}/gro_flush_timeout", wait_ns)
            self._links[segment.tunnel] = link._replace(gro_wait_ns=wait_ns)

    def _wireguard_mtu(self, host: str) -> int:
        return self._uplink(host)[1] - _WIREGUARD_OVERHEAD

    def _set_switches(self, links: Collection[str]) -> None:
        bridges, gates = self._names.bridges, self._names.gates
        for name in (each for each in links if each.startswith((bridges, gates))):
            _set("ipv4/ip_forward", 1)
            _set(f"ipv4/conf/{name}/forwarding", 1)
            if name.startswith(bridges):
                _set(f"ipv4/conf/{name}/route_localnet", 1)
            else:
                _set(f"ipv4/conf/{name}/rp_filter", _LOOSE)  # Replies leave by another link.
            with suppress(FileNotFoundError):
                _set(f"ipv6/conf/{name}/disable_ipv6", 1)

    def _add_bridge(self, segment: Segment, mtu: int) -> None:
        name, mac = segment.bridge, mac_of(segment.gateway)
        index = self._create(name, kind="bridge", address=mac, mtu=mtu)
        with _doing(f"set up the bridge {name}"):
            self._set_switches([name])
            address = address_text(segment.gateway)
            self._route.addr("add", index=index, address=address, prefixlen=32)
            self._route.link("set", index=index, state="up")
        self._links[name] = LinkState(index, True, mtu, identity=mac)

    def _add_tunnel(self, segment: Segment, source: str) -> None:
        bridge = self._links[segment.bridge]
        index = self._create(
            segment.tunnel,
            kind="vxlan",
            vxlan_id=segment.vni,
            vxlan_port=VXLAN_PORT,
            vxlan_learning=0,
            mtu=bridge.mtu,
            master=bridge.number,
            **({"vxlan_local": source} if source else {}),
        )
        with _doing(f"set up the tunnel {segment.tunnel}"):
            self._open_port(index, segment)
        self._links[segment.tunnel] = LinkState(index, True, bridge.mtu, bridge.number, source)

    def _add_veth(self, namespace: Path, inner_name: str, interface: Interface) -> None:
        segment, mac = interface.segment, mac_of(interface.address)
        bridge = self._links[segment.bridge]
        with namespace.open("rb") as file:
            peer = {"ifname": inner_name, "address": mac, "mtu": bridge.mtu}
            settings = {"mtu": bridge.mtu, "master": bridge.number}
            index = self._create(
                interface.veth, kind="veth", peer=peer | {"net_ns_fd": file.fileno()}, **settings
            )
        with _doing(f"set up {inner_name} in the namespace"):
            self._route.fdb("replace", ifindex=index, lladdr=mac, flags=_IN_BRIDGE, state=_STATIC)
            with _route_inside(namespace) as route:
                inner = socket.if_nametoindex(inner_name)
                _set_up_inner(route, inner, interface)
                self._open_port(index, segment)
                _wait_until_running(route, inner)
        self._links[interface.veth] = LinkState(index, True, bridge.mtu, bridge.number)

    def _open_port(self, index: int, segment: Segment) -> None:
        # Where `br_netfilter` is on, what is translated is bridged and not routed: hence hairpins.
        mode = {"isolated": 1} if segment.isolated else {"mode": 1}
        self._route.brport("set", index=index, learning=0, unicast_flood=0, **mode)
        self._route.link("set", index=index, state="up")
        for each in (index, self._links[segment.bridge].number):
            _wait_until_running(self._route, each)

    def _create(self, name: str, **settings: Any) -> int:
        if name in self._links:
            self._delete(name)
        with _doing(f"make the {settings['kind']} link {name}"):
            self._route.link("add", ifname=name, **settings)
            index = socket.if_nametoindex(name)
        self._links[name] = LinkState(index, False, settings["mtu"])
        return index

    def _delete(self, name: str) -> None:
        with _doing(f"delete {name}", _ALREADY_GONE):
            self._route.link("del", index=self._links[name].number)
        del self._links[name]
        self._inner_routes.pop(name, None)
        if not name.startswith(self._names.veths):
            self._entries = {each for each in self._entries if each.link != name}

    def _change(self, verb: str, entry: Entry) -> None:
        index = self._links[entry.link].number
        match entry:
            case Route(_, destination):
                self._route.route(verb, dst=destination, oif=index, scope=_LINK_SCOPE)
            case Neighbour(_, address, mac):
                self._route.neigh(verb, ifindex=index, dst=address, lladdr=mac, state=_PERMANENT)
            case Remote(_, mac, host):
                flags = _IN_DEVICE | _IN_BRIDGE
                self._route.fdb(
                    verb, ifindex=index, lladdr=mac, dst=host, flags=flags, state=_STATIC
                )

    def _read_entries(self) -> Iterator[Entry]:
        names = {link.number: name for name, link in self._links.items()}
        if not names:
            return
        for each in self._route.get_routes(socket.AF_INET, table=_MAIN_TABLE):
            if name := names.get(each.get("oif")):
                yield Route(name, _destination(each))
        for each in self._route.get_neighbours(socket.AF_INET):
            if (name := names.get(each["ifindex"])) and each["state"] & _PERMANENT:
                yield Neighbour(name, each.get("dst"), each.get("lladdr"))
        for each in self._route.fdb("dump"):
            if (name := names.get(each["ifindex"])) and each.get("dst"):
                yield Remote(name, each.get("lladdr"), each.get("dst"))

    def _uplink(self, host: str) -> tuple[str, int]:
        """The node's address if a link has it, and the MTU of that link or the default route's."""
        if host not in self._uplinks:
            with _doing("find the node's own link"):
                held = self._route.get_addr(socket.AF_INET)
                own = [each["index"] for each in held if each.get("local") == host]
                default = [
                    each.get("oif") for each in self._route.get_default_routes(socket.AF_INET)
                ]
                links = (self._route.get_links(each)[0] for each in (*own, *default) if each)
                mtus = [each.get("mtu") for each in links if each.get("ifname") != "lo"]
            self._uplinks[host] = (host if own else "", mtus[0] if mtus else _USUAL_MTU)
        return self._uplinks[host]


def _link(message: Any) -> LinkState:
    kind = message.get(("linkinfo", "kind")) or ""
    identity = message.get(("linkinfo", "data", "vxlan_local") if kind == "vxlan" else "address")
    up, master = bool(message["flags"] & _UP), message.get("master") or 0
    return LinkState(message["index"], up, message.get("mtu"), master, identity or "", kind)


def _remotes(entries: set[Entry]) -> dict[tuple[str, ...], Entry]:
    """By tunnel and MAC."""
    return {each[:2]: each for each in entries if isinstance(each, Remote)}


def _destination(route: Any) -> str:
    return f"{route.get('dst') or '0.0.0.0'}/{route['dst_len']}"


@contextmanager
def _route_inside(namespace: Path) -> Iterator[Any]:
    with netns.inside(namespace), IPRoute(groups=0) as route:
        yield route


def _wait_until_running(route: Any, index: int) -> None:
    """A link drops packets until the kernel has noticed its carrier, which it puts off for up to a
    second. Recent kernels notice at once when they are asked about the link."""
    deadline = time.monotonic() + _CARRIER_WAIT_S
    while not route.link("get", index=index)[0]["flags"] & _RUNNING and time.monotonic() < deadline:
        time.sleep(0.002)


def _set_up_inner(route: Any, index: int, interface: Interface) -> None:
    route.link("set", index=socket.if_nametoindex("lo"), state="up")
    route.link("set", index=index, state="up")
    address, length = (
        address_text(interface.address),
        IPv4Network(interface.segment.subnet).prefixlen,
    )
    route.addr("add", index=index, address=address, prefixlen=length, IFA_FLAGS=_NO_PREFIX_ROUTE)
    for destination in interface.routes:
        _add_route(route, index, destination, interface)


def _set_routes(route: Any, index: int, interface: Interface) -> None:
    found = route.get_routes(socket.AF_INET, table=_MAIN_TABLE)
    present = {_destination(each) for each in found if each.get("oif") == index}
    for destination in present - interface.routes:
        route.route("del", dst=destination, oif=index)
    for destination in interface.routes - present:
        _add_route(route, index, destination, interface)


def _add_route(route: Any, index: int, destination: str, interface: Interface) -> None:
    gateway = address_text(interface.segment.gateway)
    route.route("replace", dst=destination, gateway=gateway, oif=index, flags=_ON_LINK)


def _set(setting: str, value: int) -> None:
    path = _SETTINGS / setting
    if path.read_text().strip() != str(value):
        path.write_text(str(value))


@contextmanager
def _doing(purpose: str, harmless: Collection[int] = ()) -> Iterator[None]:
    try:
        yield
    except (NetlinkError, OSError) as error:
        code = error.code if isinstance(error, NetlinkError) else error.errno
        if code not in harmless:
            cause = "something else on this machine has that" if code == errno.EEXIST else None
            raise OSError(code, f"cannot {purpose}: {cause or error.args[-1]}") from None
