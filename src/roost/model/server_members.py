"""The servers of a cluster, and the headers by which a client knows it and finds them."""

from typing import NamedTuple

CLUSTER_HEADER = "X-Roost-Cluster"
SERVERS_HEADER = "X-Roost-Servers"  # URLs, with commas.


class Member(NamedTuple):
    address: str  # The URL at which other servers and nodes reach it.
    version: str
    # As leader, it answers for this long after the store found it unchallenged. A release that
    # names none trusts its whole lease, and must not be challenged.
    read_lease_ms: int = 0

    @property
    def name(self) -> str:
        """HOST:PORT."""
        return self.address.partition("://")[2]


class ServerMembers(NamedTuple):
    """The servers whose leases are alive."""

    members: tuple[Member, ...] = ()
    leader: Member | None = None
    is_challenged: bool = False  # A standby takes the leader for dead, and it has not answered.
