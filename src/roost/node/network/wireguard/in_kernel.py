"""The kernel's WireGuard, through netlink."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

from pyroute2 import NetlinkError, WireGuard

from roost.node.network.wireguard.control import KEEPALIVE_S, Endpoint, PeerState


class InKernel:
    def __init__(self, name: str) -> None:
        self._name = name

    def peers(self) -> dict[str, PeerState]:
        with _netlink() as netlink:
            parts = list(netlink.info(self._name))
        found: dict[str, PeerState] = {}
        for each in (each for part in parts for each in part.get_attr("WGDEVICE_A_PEERS") or ()):
            key, address = each.get_attr("WGPEER_A_PUBLIC_KEY").decode(), _address(each)
            # A peer that does not fit one part goes on in the next, with its addresses alone.
            found[key] = found.get(key, _state(each))._replace(address=address)
        return found

    def listen(self, private_key: str, port: int) -> None:
        with _netlink() as netlink:
            netlink.set(self._name, private_key=private_key, listen_port=port)

    def change(self, removed: Collection[str], put: Mapping[str, PeerState]) -> None:
        with _netlink() as netlink:
            for key in removed:
                netlink.set(self._name, peer={"public_key": key, "remove": True})
            for key, (address, endpoint, _) in put.items():
                peer = {
                    "public_key": key,
                    "replace_allowed_ips": True,
                    "allowed_ips": [f"{address}/32"],
                    "persistent_keepalive": KEEPALIVE_S,
                }
                if endpoint:
                    peer |= {"endpoint_addr": endpoint.host, "endpoint_port": endpoint.port}
                netlink.set(self._name, peer=peer)


def _state(peer: Any) -> PeerState:
    at, handshake = (peer.get_attr(f"WGPEER_A_{a}") for a in ("ENDPOINT", "LAST_HANDSHAKE_TIME"))
    endpoint = Endpoint(at["addr"], at["port"]) if at else None
    return PeerState("", endpoint, handshake["tv_sec"] if handshake else 0)


def _address(peer: Any) -> str:
    allowed = peer.get_attr("WGPEER_A_ALLOWEDIPS")
    return str(allowed[0]["addr"]).partition("/")[0] if allowed else ""


@contextmanager
def _netlink() -> Iterator[Any]:
    try:
        with closing(WireGuard()) as netlink:
            yield netlink
    except NetlinkError as error:
        raise OSError(error.code, f"the kernel refuses a setting: {error.args[-1]}") from None
