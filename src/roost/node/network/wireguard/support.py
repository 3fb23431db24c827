"""Whether this machine can do WireGuard, and the node's key for it."""

import base64
import os
import socket
import struct
from pathlib import Path
from typing import Literal, NamedTuple

from roost.host.data_folder import write_secret
from roost.host.programs import program
from roost.model.encryption import KEY
from roost.node.network.abilities import attribute

DAEMON = "wireguard-go"

_TUN = Path("/dev/net/tun")
_GENERIC_NETLINK, _CONTROLLER, _REQUEST, _GET_FAMILY, _FAMILY_NAME = 16, 16, 1, 3, 2


class Support(NamedTuple):
    by: Literal["kernel", "wireguard-go", ""]
    note: str = ""  # Without either: why, and what to do.


class WireGuardOffer(NamedTuple):
    public_key: str = ""
    note: str = ""  # Why there is none.


def wireguard_support() -> Support:
    """It needs no privilege, and changes nothing but that the kernel may load its module."""
    if _kernel_has_it():
        return Support("kernel")
    if not program(DAEMON):
        return Support("", f"its kernel has no WireGuard; install {DAEMON}")
    if not _TUN.exists():
        return Support("", f"its kernel has no WireGuard, nor {_TUN} for {DAEMON}; load `tun`")
    return Support("wireguard-go")


def wireguard_offer(data_dir: Path, node_id: str) -> WireGuardOffer:
    if not (support := wireguard_support()).by:
        return WireGuardOffer(note=support.note)
    try:
        return WireGuardOffer(public_key(private_key(data_dir, node_id)))
    except OSError as error:
        return WireGuardOffer(
            note=f"it cannot keep a WireGuard key in {data_dir}: {error.strerror}"
        )


def private_key(data_dir: Path, node_id: str) -> str:
    """Made anew if it is missing or damaged, or the node has a new id. Raises OSError."""
    path = data_dir / f"wireguard-{node_id[:8]}.key"
    key = path.read_text(errors="replace").strip() if path.exists() else ""
    if not KEY.fullmatch(key):
        key = base64.b64encode(os.urandom(32)).decode()  # X25519 takes any bytes.
        write_secret(path, key)
    return key


def public_key(private: str) -> str:
    from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

    key = X25519PrivateKey.from_private_bytes(base64.b64decode(private))
    return base64.b64encode(key.public_key().public_bytes_raw()).decode()


def _kernel_has_it() -> bool:
    body = struct.pack("BBxx", _GET_FAMILY, 1) + attribute(_FAMILY_NAME, b"wireguard\0")
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _GENERIC_NETLINK) as netlink:
            netlink.send(struct.pack("IHH8x", 16 + len(body), _CONTROLLER, _REQUEST) + body)
            (kind,) = struct.unpack_from("H", netlink.recv(4096), 4)
    except OSError:
        return False
    return bool(kind == _CONTROLLER)
