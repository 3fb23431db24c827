"""A join token: one word by which a node knows its cluster, and the cluster admits the node.

The node fetches AUTHORITY_PATH unverified, and trusts it if its `pin_of` is the token's pin. It
then puts `{"NodeID": ..., "NodePool": ...}` to JOIN_PATH, with the secret as its token, and gets
`{"Credential": ...}`.
"""

import hashlib
import re
from typing import NamedTuple

AUTHORITY_PATH = "/v1/agent/authority"
JOIN_PATH = "/internal/join"

_NO_PIN = "plain"
_FORM = re.compile(rf"roost-join-([0-9a-f]{{64}}|{_NO_PIN})-([0-9a-f]{{32}})")


class JoinToken(NamedTuple):
    pin: str  # Empty for a cluster without TLS.
    secret: str

    def __str__(self) -> str:
        return f"roost-join-{self.pin or _NO_PIN}-{self.secret}"


def parse_join_token(text: str) -> JoinToken:
    """The error does not quote the text, which may be a secret."""
    match = _FORM.fullmatch(text.strip())
    if match is None:
        raise ValueError("that is not a whole join token; `roost join-token create` makes one")
    return JoinToken("" if match[1] == _NO_PIN else match[1], match[2])


def pin_of(authority_pem: bytes) -> str:
    """Of every byte, so that no second certificate can come along with the right one."""
    return hashlib.sha256(authority_pem).hexdigest()
