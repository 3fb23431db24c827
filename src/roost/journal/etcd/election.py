"""The roll of servers, and the office.

The office is a key on its holder's lease. The revision that created the key names that term of
office, and fences every write: a lease alone fences nothing, since its holder may be paused.
"""

import logging
import secrets
from collections.abc import AsyncIterator, Sequence

from msgspec import DecodeError, json

from roost.journal.contract import Deposed
from roost.journal.etcd import kv
from roost.journal.etcd.bell import Bell
from roost.journal.etcd.client import PATIENCE_S, Client, Message, Refusal
from roost.journal.etcd.layout import LAYOUT_VERSION, Keys, check_layout, damaged
from roost.model.roll import Member, Roll

_log = logging.getLogger(__name__)


class Election:
    def __init__(self, client: Client, keys: Keys) -> None:
        self.office = 0  # None is held.
        self.bell = Bell(client, keys.roll, kv.end_of(keys.roll))
        self._client, self._keys = client, keys
        self._lease = 0
        self._card = b""

    async def enrol(self, member: Member, lease_s: int) -> None:
        await self.leave()
        # With an id chosen here, a request that arrives twice makes one lease.
        lease = self._lease = secrets.randbits(62) + 1
        try:
            reply = await self._client.call("lease/grant", {"ID": str(lease), "TTL": lease_s})
        except Refusal as refusal:
            if "lease already exists" not in refusal.reason:
                raise
        else:
            if int(reply["TTL"]) > lease_s and not self._card:
                _log.warning("etcd's election timeout makes --leader-timeout %ss", reply["TTL"])
        self._card = json.encode(member._asdict())
        await self._on_lease([kv.put(self._keys.member(lease), self._card, lease)])

    async def renew(self) -> None:
        lease, office = self._lease, self.office
        if not lease:
            raise _lapsed()
        reply = await self._client.call("lease/keepalive", {"ID": str(lease)})
        # One member alone renews a lease, and it may have been replaced. A read takes a quorum.
        key = self._keys.leader if office else self._keys.member(lease)
        (rows,) = (await kv.transact(self._client, [kv.get(key)])).found
        if int(reply.get("TTL", 0)) <= 0 or [row.lease for row in rows] != [lease]:
            raise _lapsed()

    async def rolls(self) -> AsyncIterator[Roll]:
        everyone = kv.get(self._keys.roll, kv.end_of(self._keys.roll))
        last = None
        while True:
            read = await kv.transact(self._client, [everyone])
            if (rows := read.found[0]) != last:
                last, members = rows, {row.key: self._member(row) for row in rows}
                leader = members.pop(self._keys.leader, None)
                # A server that was killed and started again has two leases for a moment.
                yield Roll(tuple(sorted(set(members.values()))), leader)
            await self.bell.wait(read.revision)

    async def campaign(self) -> bool:
        keys, lease = self._keys, self._lease
        if not lease:
            raise _lapsed()
        read = await kv.transact(self._client, [kv.get(keys.leader), kv.get(keys.layout)])
        leaders, layouts = read.found
        check_layout(self._client.name, layouts)
        if not leaders:
            # Each election writes the layout, so a copy of this that is late wins no later one.
            unchanged = kv.modified_at(keys.layout, layouts[0].modified if layouts else 0)
            claim = [
                kv.put(keys.leader, self._card, lease),
                kv.put(keys.layout, b"%d" % LAYOUT_VERSION),
                kv.get(keys.leader),
            ]
            outcome = await self._on_lease(
                claim, [kv.created_at(keys.leader, 0), unchanged], [kv.get(keys.leader)]
            )
            leaders = outcome.found[-1]
        if not leaders or leaders[0].lease != self._lease:
            return False
        self.office = leaders[0].created
        return True

    async def leave(self) -> None:
        self.office = 0
        if lease := self._lease:
            try:
                await self._client.call("lease/revoke", {"ID": str(lease)})
            except Refusal as refusal:
                if "lease not found" not in refusal.reason:
                    raise
            if self._lease == lease:
                self._lease = 0

    async def write(
        self,
        office: int,
        then: Sequence[Message],
        *,
        given: Sequence[Message] = (),
        otherwise: Sequence[Message] = (),
        patience_s: float = PATIENCE_S,
    ) -> kv.Outcome:
        """A transaction that is refused unless that term of office goes on."""
        if not office:
            raise Deposed("this server does not lead")
        outcome = await kv.transact(
            self._client,
            then,
            given=[kv.created_at(self._keys.leader, office), *given],
            otherwise=[*otherwise, kv.get(self._keys.leader)],
            patience_s=patience_s,
        )
        if not outcome.succeeded and [row.created for row in outcome.found.pop()] != [office]:
            raise Deposed("this server no longer leads")
        return outcome

    async def _on_lease(
        self,
        then: Sequence[Message],
        given: Sequence[Message] = (),
        otherwise: Sequence[Message] = (),
    ) -> kv.Outcome:
        try:
            return await kv.transact(self._client, then, given=given, otherwise=otherwise)
        except Refusal as refusal:
            if "lease not found" in refusal.reason:
                raise _lapsed() from None
            raise

    def _member(self, row: kv.Row) -> Member:
        try:
            card = json.decode(row.value, type=Message)
            return Member(str(card["address"]), str(card["version"]))
        except (DecodeError, KeyError):
            raise damaged(self._client.name, f"{row.key} names no server") from None


def _lapsed() -> Deposed:
    return Deposed("this server's lease in etcd has run out")
