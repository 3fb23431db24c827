"""What admits a node, and what vouches for a server. The journal holds no secret in the clear."""

from roost.model.record import Stored


class Authority(Stored, frozen=True, kw_only=True):
    """The certificate authority that a cluster made for itself."""

    id: str
    certificate: str  # PEM.
    key_id: str  # Of the data key that seals its private key.
    sealed: bytes


class Invitation(Stored, frozen=True, kw_only=True):
    """The cluster's half of a join token."""

    id: str
    digest: str
    expires_ns: int
    description: str = ""
    node_id: str = ""  # If set, it admits only that node, in place of whatever admitted it before.
    node_pool: str = ""  # Of the nodes that it admits. If empty, a known node stays where it is.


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
