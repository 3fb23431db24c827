"""What a node calls its things in the kernel.

Each name has the start of the node's id, so that two agents on one machine never touch each
other's. None has any text of a user's.
"""

import base64
import hashlib
import socket
from dataclasses import dataclass


@dataclass(frozen=True)
class Names:
    node_id: str

    @property
    def table(self) -> str:
        return f"roost_{self._tag}"

    @property
    def bridges(self) -> str:
        """The name of every bridge starts with this."""
        return f"rb{self._tag}"

    @property
    def veths(self) -> str:
        return f"rv{self._tag}"

    @property
    def gates(self) -> str:
        return f"rg{self._tag}"

    @property
    def gate(self) -> tuple[str, str]:
        """The end that packets are sent into, and the one that they come out of."""
        return f"{self.gates}a", f"{self.gates}b"

    @property
    def wireguard(self) -> str:
        return f"rw{self._tag}"

    def bridge(self, vni: int) -> str:
        return f"{self.bridges}{vni:06x}"

    def tunnel(self, vni: int) -> str:
        return f"rx{self._tag}{vni:06x}"

    def veth(self, allocation_id: str, position: int) -> str:
        digest = hashlib.sha256(f"{allocation_id}/{position}".encode()).digest()
        return self.veths + base64.b32encode(digest).decode().lower()[:7]

    def owns(self, link: str) -> bool:
        return link[:2] in ("rb", "rg", "rv", "rw", "rx") and link[2:8] == self._tag

    def present(self) -> dict[str, int]:
        """The index of each of this node's links that the kernel has now."""
        return {name: index for index, name in socket.if_nameindex() if self.owns(name)}

    @property
    def _tag(self) -> str:
        return self.node_id[:6]


def mac_of(address: int) -> str:
    """Follows from the address, so no node needs to be told it."""
    return f"02:52:{address.to_bytes(4).hex(':')}"
