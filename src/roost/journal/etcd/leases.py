"""A server's lease in etcd. While it moves its keys to a new one, it has more than one."""

import logging
import secrets

from roost.journal.contract import Deposed
from roost.journal.etcd.client import Client, Refusal

_log = logging.getLogger(__name__)


class Leases:
    def __init__(self, client: Client) -> None:
        self.held: tuple[int, ...] = ()  # The oldest is first.
        self.length_s = 0
        self._client = client

    @property
    def newest(self) -> int:
        if not self.held:
            raise lapsed()
        return self.held[-1]

    async def grant(self, length_s: int) -> int:
        # With an id chosen here, a request that arrives twice makes one lease.
        lease = secrets.randbits(62) + 1
        try:
            reply = await self._client.call("lease/grant", {"ID": str(lease), "TTL": length_s})
        except Refusal as refusal:
            if "lease already exists" not in refusal.reason:
                raise
        else:
            if int(reply["TTL"]) > length_s != self.length_s:
                _log.warning("etcd's election timeout makes --leader-timeout %ss", reply["TTL"])
        self.held, self.length_s = (*self.held, lease), length_s
        return lease

    async def renew(self) -> int:
        """Returns the term of etcd's own leader."""
        reply = await self._client.call("lease/keepalive", {"ID": str(self.newest)})
        if int(reply.get("TTL", 0)) <= 0:
            raise lapsed()
        return int(reply["header"]["raft_term"])

    async def revoke(self, lease: int) -> None:
        try:
            await self._client.call("lease/revoke", {"ID": str(lease)})
        except Refusal as refusal:
            if "lease not found" not in refusal.reason:
                raise
        self.held = tuple(each for each in self.held if each != lease)


def lapsed() -> Deposed:
    return Deposed("this server's lease in etcd has run out")
