"""The servers of a cluster."""

from typing import NamedTuple


class Member(NamedTuple):
    address: str  # The URL at which other servers and nodes reach it.
    version: str


class ServerMembers(NamedTuple):
    """The servers whose leases are alive."""

    members: tuple[Member, ...] = ()
    leader: Member | None = None
