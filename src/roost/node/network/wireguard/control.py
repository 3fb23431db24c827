"""What the kernel's WireGuard and wireguard-go have in common. Keys are in base64."""

from collections.abc import Collection, Mapping
from typing import NamedTuple, Protocol

KEEPALIVE_S = 25  # Keeps a way open through NAT. Setting it also begins a handshake.


class Endpoint(NamedTuple):
    host: str
    port: int


class PeerState(NamedTuple):
    address: str  # The only one that it may send from, and is sent to.
    endpoint: Endpoint | None  # WireGuard moves it to wherever the peer was last heard from.
    handshake_s: int = 0  # The time of the latest, if there was one.


class Control(Protocol):
    """Its methods raise OSError."""

    def peers(self) -> dict[str, PeerState]: ...

    def listen(self, private_key: str, port: int) -> None:
        """Repeating it disturbs no session."""

    def change(self, removed: Collection[str], put: Mapping[str, PeerState]) -> None:
        """Removals come first. A peer that is put without an endpoint keeps its own."""
