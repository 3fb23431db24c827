"""Keeps the node's WireGuard device and its peers as planned. Use it from one thread alone.

It reads the device once, and from then on changes only the peers that differ. A peer's endpoint is
set when the peer is new or has a new address, and is otherwise WireGuard's to move: a node behind
NAT is reached where its packets came from.

Two nodes learn of each other at about the same moment. If their first handshakes cross, both fail,
and WireGuard would wait five seconds. So each begins anew sooner, at times when the other does not.
"""

import errno
import socket
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from roost.model.encryption import WIREGUARD_PORT
from roost.node.network.links import Links, LinkState
from roost.node.network.names import Names
from roost.node.network.plan import WireGuardPeer, WireGuardPlan
from roost.node.network.wireguard.control import Control, Endpoint, PeerState
from roost.node.network.wireguard.daemon import Daemon
from roost.node.network.wireguard.in_kernel import InKernel
from roost.node.network.wireguard.support import private_key, wireguard_support

_RETRIES_S = (0.25, 1.25), (0.75, 2.0)  # Of the node with the lower id, and of the other.
_LOOK_INTERVAL_S = 2  # Once those are over. A look reads every peer.
_OVERDUE_S = 12  # WireGuard has tried three times by then.
_SESSION_S = 180  # How long a handshake is good for.
_MOST_NAMED = 3


@dataclass
class _Awaited:
    """A peer that has had no handshake yet."""

    since_s: float
    retries_s: list[float]


class WireGuardDevice:
    def __init__(self, names: Names, data_dir: Path) -> None:
        self._names, self._data_dir = names, data_dir
        self._daemon = Daemon(names.wireguard)
        self._control: Control | None = None  # None while the device's state is not known.
        self._link = 0
        self._key = ""
        self._peers: Mapping[str, WireGuardPeer] = {}  # By key, as are those below.
        self._awaited: dict[str, _Awaited] = {}
        self._is_preparing, self._looked_s = False, 0.0
        self.unreached: tuple[str, ...] = ()
        """The ids of a few peers that do not answer. May be read from any thread."""

    @property
    def awaits_handshakes(self) -> bool:
        """While it does, call `follow_handshakes` often. May be read from any thread."""
        return bool(self._awaited)

    def build(self, links: Links, plan: WireGuardPlan, host: str) -> None:
        """Raises OSError."""
        control, self._control = self._control, None
        link = links.wireguard(plan.address, host) or self._create(links, plan, host)
        if control is None or link.number != self._link:
            control = InKernel(self._names.wireguard) if link.kind == "wireguard" else self._daemon
            self._link, self._key = link.number, ""
            self._adopt(control.peers(), plan)
        if (key := private_key(self._data_dir, self._names.node_id)) != self._key:
            control.listen(key, WIREGUARD_PORT)
            self._key = key
        links.add_entries({plan.route})
        self._change_peers(control, plan.peers)
        self._control, self._is_preparing = control, plan.is_preparing
        self._take_stock()

    def remove(self, links: Links) -> None:
        """Raises OSError."""
        self._control, self._peers, self._awaited = None, {}, {}
        self._take_stock()
        self._daemon.stop()
        links.delete_wireguard()

    def follow_handshakes(self) -> None:
        """Raises OSError."""
        control, now_s = self._control, time.monotonic()
        is_urgent = any(each.retries_s for each in self._awaited.values())
        if control is None or not (is_urgent or now_s >= self._looked_s + _LOOK_INTERVAL_S):
            return
        self._control, self._looked_s = None, now_s
        found, again = control.peers(), {}
        for key, awaited in list(self._awaited.items()):
            if key not in found or found[key].handshake_s:
                del self._awaited[key]
            elif awaited.retries_s and awaited.since_s + awaited.retries_s[0] <= now_s:
                del awaited.retries_s[0]
                again[key] = found[key]
        if again:
            control.change(again, again)
        self._control = control
        self._take_stock()

    def _create(self, links: Links, plan: WireGuardPlan, host: str) -> LinkState:
        self.remove(links)
        if not (support := wireguard_support()).by:
            raise OSError(support.note)
        _check_port()
        if support.by != "kernel":
            self._daemon.start(self._data_dir)
        return links.add_wireguard(plan.address, host, exists=support.by != "kernel")

    def _adopt(self, found: Mapping[str, PeerState], plan: WireGuardPlan) -> None:
        """A peer that is in touch counts as being where it is planned, so its endpoint stays."""
        peers, self._awaited = {}, {}
        for key, state in found.items():
            is_in_touch = key in plan.peers and time.time() - state.handshake_s < _SESSION_S
            host = plan.peers[key].host if is_in_touch else ""
            node_id = plan.peers[key].node_id if key in plan.peers else ""
            peers[key] = WireGuardPeer(node_id, state.address, host)
        self._peers = peers

    def _change_peers(self, control: Control, wanted: Mapping[str, WireGuardPeer]) -> None:
        removed, put = self._peers.keys() - wanted.keys(), {}
        for key in removed:
            self._awaited.pop(key, None)
        for key, peer in wanted.items():
            if (known := self._peers.get(key)) != peer:
                has_moved = not known or known.host != peer.host
                endpoint = Endpoint(peer.host, WIREGUARD_PORT) if has_moved else None
                put[key] = PeerState(peer.address, endpoint)
                retries_s = _RETRIES_S[self._names.node_id > peer.node_id]
                self._awaited[key] = _Awaited(time.monotonic(), list(retries_s))
        if removed or put:
            control.change(removed, put)
        self._peers = wanted

    def _take_stock(self) -> None:
        """While the cluster prepares it waits for each handshake, so then none has any grace."""
        due_s = time.monotonic() - (0 if self._is_preparing else _OVERDUE_S)
        overdue = (key for key, each in self._awaited.items() if each.since_s <= due_s)
        self.unreached = tuple(sorted(self._peers[key].node_id for key in overdue)[:_MOST_NAMED])


def _check_port() -> None:
    """wireguard-go would only find out later, and tell nobody."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        try:
            probe.bind(("", WIREGUARD_PORT))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise OSError(f"another program has UDP port {WIREGUARD_PORT}") from None
            raise
