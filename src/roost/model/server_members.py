"""The servers of a cluster, and the headers by which a client knows it and finds them."""

from typing import NamedTuple

CLUSTER_HEADER = "X-Roost-Cluster"
SERVERS_HEADER = "X-Roost-Servers"  # URLs, with commas.


class Member(NamedTuple):
    address: str  # The URL at which other servers and nodes reach it.
    version: str


class ServerMembers(NamedTuple):
    """The servers whose leases are alive."""

    members: tuple[Member, ...] = ()
    leader: Member | None = None
