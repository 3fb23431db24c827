"""What there is one of in a cluster."""

from roost.model.record import Stored


class Cluster(Stored, frozen=True, kw_only=True):
    id: str
    token_digest: str  # SHA-256 of the administrator's token.
    epoch: int = 1
    term: int = 1
