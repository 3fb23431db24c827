"""Encryption of the overlay: WireGuard's keys, and the stages from plain text to encrypted.

| Stage     | A node sends | and takes |
|-----------|--------------|-----------|
| off       | plain        | plain     |
| preparing | plain        | both      |
| switching | encrypted    | both      |
| on        | encrypted    | encrypted |

Nodes that are one stage apart take what the other sends. So a cluster that moves by one stage, each
time that all its nodes have caught up, loses no packet on its way up or down.
"""

import base64
import hashlib
import re
from typing import Literal

Encryption = Literal["off", "preparing", "switching", "on"]

STAGES: tuple[Encryption, ...] = ("off", "preparing", "switching", "on")
SENDING_ENCRYPTED = ("switching", "on")
IN_BETWEEN = ("preparing", "switching")

WIREGUARD_PORT = 4647
KEY = re.compile(r"[A-Za-z0-9+/]{42}[AEIMQUYcgkosw048]=")  # The one way to write 32 bytes.


def stand_in_key(node_id: str) -> str:
    """For a node that is only pretence. Nobody has the private key."""
    return base64.b64encode(hashlib.sha256(node_id.encode()).digest()).decode()
