"""What admits a node, and what vouches for a server. The journal holds no secret in the clear.

A join token is one word by which a node knows its cluster, and the cluster admits the node. The
node fetches AUTHORITY_PATH unverified, and trusts it if its `pin_of` is the token's pin. It then
puts `{"NodeID": ..., "NodePool": ...}` to JOIN_PATH, with the secret as its token, and gets
`{"Credential": ...}`.
"""

import hashlib
import re
from collections.abc import Collection
from typing import NamedTuple

from roost.model.record import Record, Stored

AUTHORITY_PATH = "/v1/agent/authority"
JOIN_PATH = "/internal/join"

_NO_PIN = "plain"
_FORM = re.compile(rf"roost-join-([0-9a-f]{{64}}|{_NO_PIN})-([0-9a-f]{{32}})")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----([^-]*)-----END CERTIFICATE-----\s*")
_PEM_COLUMNS = 64


class Successor(Record, frozen=True):
    """The next authority, which clients can be given before it signs anything."""

    certificate: str
    key_id: str
    sealed: bytes


class Authority(Stored, frozen=True, kw_only=True):
    """The certificate authority that a cluster made for itself."""

    id: str
    certificate: str  # PEM.
    key_id: str  # Of the data key that seals its private key.
    sealed: bytes
    successor: Successor | None = None
    retired: tuple[str, ...] = ()  # The pins of those that it has replaced, oldest first.
    # Certificates by which each of those vouches for the next, newest first. Servers show them, so
    # a client that knows only a retired authority can verify a server, and then learn this one.
    bridges: tuple[str, ...] = ()


class Invitation(Stored, frozen=True, kw_only=True):
    """The cluster's half of a join token."""

    id: str
    digest: str
    expires_ns: int
    description: str = ""
    node_id: str = ""  # If set, it admits only that node, in place of whatever admitted it before.
    node_pool: str = ""  # Of the nodes that it admits. If empty, a known node stays where it is.
    for_server: bool = False  # It admits one server, and one node for that server's machine.
    server_name: str = ""  # Of the server that has begun to join with it.
    server_has_joined: bool = False


class NodeCredential(Stored, frozen=True, kw_only=True):
    """A revoked one is kept, without its digest, so that its node's id stays barred."""

    node_id: str
    digest: str
    invitation_id: str = ""  # Empty if a management token asked for it.
    used: bool = False  # Until it is, its node may ask again, for the answer may have been lost.
    node_pool: str = ""  # It outlasts the node's own record.

    @property
    def revoked(self) -> bool:
        return not self.digest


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


def pins_in(pem: str) -> set[str]:
    """Of each certificate, as the cluster would have written it."""
    return set(map(_pin_of_match, _CERTIFICATE.finditer(pem)))


def without(pem: str, pins: Collection[str]) -> str:
    """Whatever else the text holds stays as it is."""
    return _CERTIFICATE.sub(lambda match: "" if _pin_of_match(match) in pins else match[0], pem)


def _pin_of_match(match: re.Match[str]) -> str:
    body = "".join(match[1].split())
    lines = (body[at : at + _PEM_COLUMNS] + "\n" for at in range(0, len(body), _PEM_COLUMNS))
    pem = f"-----BEGIN CERTIFICATE-----\n{''.join(lines)}-----END CERTIFICATE-----\n"
    return pin_of(pem.encode(errors="replace"))
