"""The servers that are members, and which of them leads.

Leadership is a key on the leader's lease. The revision that created the key names that term, and
fences every write: a lease alone fences nothing, since its holder may be paused.

A challenge is a mark in that key's value, and its number is the revision that wrote it. Marking,
clearing and deposing each compare the key's revision, so a copy that is late changes nothing.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence

from msgspec import DecodeError, Struct, json

from roost.journal.contract import Deposed
from roost.journal.etcd import kv
from roost.journal.etcd.change_watch import ChangeWatch
from roost.journal.etcd.client import PATIENCE_S, Client, Message, Refusal
from roost.journal.etcd.layout import LAYOUT_VERSION, Keys, check_layout, damaged
from roost.journal.etcd.leases import Leases, lapsed
from roost.model.server_members import Member, ServerMembers


class _Value(Struct, omit_defaults=True):
    """Of a member's key, or the leader's."""

    address: str
    version: str
    read_lease_ms: int = 0
    challenged: bool = False

    @property
    def member(self) -> Member:
        return Member(self.address, self.version, self.read_lease_ms)


class Election:
    def __init__(self, client: Client, keys: Keys) -> None:
        self.term = 0  # While this server does not lead.
        self.changes = ChangeWatch(client, keys.members, kv.end_of(keys.members))
        self._client, self._keys = client, keys
        self._leases = Leases(client)
        self._key, self._value = "", b""
        self._raft_term = 0
        self._choosing_lease = asyncio.Lock()

    async def enrol(self, member: Member, lease_s: int) -> None:
        await self.leave()
        lease = await self._leases.grant(lease_s)
        self._key, self._value = self._keys.member(lease), json.encode(_Value(*member))
        joined = await self._on_lease([kv.put(self._key, self._value, lease)])
        self._raft_term = joined.raft_term

    async def renew(self) -> None:
        leases, term = self._leases, self.term
        if (raft_term := await leases.renew()) > self._raft_term:
            # If etcd's former leader was frozen, it may wake and revoke every lease that it knew.
            async with self._choosing_lease:
                await leases.grant(leases.length_s)
            self._raft_term = raft_term
        for former in leases.held[:-1]:
            keys = (self._key, self._keys.leader)
            await self._on_lease([kv.move(key, self._value, former, leases.newest) for key in keys])
            await leases.revoke(former)
        # One member alone renews a lease, and it may have been replaced. A read takes a quorum.
        read = await kv.transact(self._client, [kv.get(self._keys.leader if term else self._key)])
        if [row.lease for row in read.found[0]] != [leases.newest]:
            raise lapsed()
        self.changes.note(read.revision)

    async def watch_members(self) -> AsyncIterator[ServerMembers]:
        everyone = kv.get(self._keys.members, kv.end_of(self._keys.members))
        last = None
        while True:
            read = await kv.transact(self._client, [everyone])
            if (rows := read.found[0]) != last:
                last, values = rows, {row.key: self._decoded(row) for row in rows}
                leader = values.pop(self._keys.leader, None)
                # A server that was killed and started again has two leases for a moment.
                members = tuple(sorted({each.member for each in values.values()}))
                yield (
                    ServerMembers(members, leader.member, leader.challenged)
                    if leader
                    else ServerMembers(members)
                )
            await self.changes.wait(read.revision)

    async def campaign(self) -> bool:
        async with self._choosing_lease:
            ours = self._leases.held
            leaders = await self._claim(self._leases.newest)
        if not leaders or leaders[0].lease not in ours:
            return False
        self.term = leaders[0].created
        return True

    async def confirm(self) -> None:
        row = await self._leaders_row()
        while row and row.created == self.term:
            if not self._decoded(row).challenged:
                return
            row = await self._rewrite(row, self._value)
        raise Deposed("this server no longer leads")

    async def challenge(self, leader: Member) -> int:
        marked = _Value(*leader, challenged=True)
        row = await self._leaders_row()
        if row and self._decoded(row) == _Value(*leader):
            row = await self._rewrite(row, json.encode(marked))
        return row.modified if row and self._decoded(row) == marked else 0

    async def depose(self, challenge: int) -> bool:
        key = self._keys.leader
        stands = kv.modified_at(key, challenge)
        return (await kv.transact(self._client, [kv.delete(key)], given=[stands])).succeeded

    async def leave(self) -> None:
        self.term = 0
        for lease in self._leases.held:
            await self._leases.revoke(lease)

    async def write(
        self,
        term: int,
        then: Sequence[Message],
        *,
        given: Sequence[Message] = (),
        otherwise: Sequence[Message] = (),
        patience_s: float = PATIENCE_S,
    ) -> kv.Outcome:
        """A transaction that is refused unless that term goes on."""
        if not term:
            raise Deposed("this server does not lead")
        outcome = await kv.transact(
            self._client,
            then,
            given=[kv.created_at(self._keys.leader, term), *given],
            otherwise=[*otherwise, kv.get(self._keys.leader)],
            patience_s=patience_s,
        )
        if not outcome.succeeded and [row.created for row in outcome.found.pop()] != [term]:
            raise Deposed("this server no longer leads")
        return outcome

    async def _leaders_row(self) -> kv.Row | None:
        read = await kv.transact(self._client, [kv.get(self._keys.leader)])
        return next(iter(read.found[0]), None)

    async def _rewrite(self, row: kv.Row, value: bytes) -> kv.Row | None:
        """Unless it has changed. Returns the row as it is then."""
        read, unchanged = kv.get(row.key), kv.modified_at(row.key, row.modified)
        outcome = await kv.transact(
            self._client, [kv.rewrite(row.key, value), read], given=[unchanged], otherwise=[read]
        )
        return next(iter(outcome.found[-1]), None)

    async def _claim(self, lease: int) -> list[kv.Row]:
        """Returns the leader's key, whoever holds it."""
        keys = self._keys
        read = await kv.transact(self._client, [kv.get(keys.leader), kv.get(keys.layout)])
        leaders, layouts = read.found
        check_layout(self._client.name, layouts)
        if not leaders:
            # Each election writes the layout, so a copy of this that is late wins no later one.
            unchanged = kv.modified_at(keys.layout, layouts[0].modified if layouts else 0)
            claim = [
                kv.put(keys.leader, self._value, lease),
                kv.put(keys.layout, b"%d" % LAYOUT_VERSION),
                kv.get(keys.leader),
            ]
            outcome = await self._on_lease(
                claim, [kv.created_at(keys.leader, 0), unchanged], [kv.get(keys.leader)]
            )
            leaders = outcome.found[-1]
        return leaders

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
                raise lapsed() from None
            raise

    def _decoded(self, row: kv.Row) -> _Value:
        try:
            return json.decode(row.value, type=_Value)
        except DecodeError:
            raise damaged(self._client.name, f"{row.key} names no server") from None
