"""Carries out a rotation of the root key, which the core records but cannot touch.

1. The leader stores a new key, and commits its digest.
2. It hands the key to each standby, which stores it if it has that digest. The key is never in the
   journal, so the old key and a copy of the journal do not reveal it.
3. One commit, the first under the new key, wraps the data keys anew and adds one.
4. A snapshot and a scrub remove all that the old key opens, and values move to the new data key.

Each round begins from the committed state alone, so a new leader goes on where the last one ended.
"""

import asyncio
import logging
import ssl
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from http import HTTPStatus

import aiohttp

from roost.core.keys import SealedValue, sealed_values
from roost.host.trust import trust_for
from roost.journal.contract import JournalError
from roost.model.cluster import KeyRotation
from roost.model.commands import AddKey, Conflict, Refused
from roost.model.rotation import (
    ROOT_KEY_PATH,
    EndRekeying,
    NoteServers,
    ProposeRootKey,
    Reseal,
    SwitchRootKey,
)
from roost.model.variable import WrappedKey
from roost.server.keyring import Keyring
from roost.server.members import Members
from roost.server.root_key import digest_of_key
from roost.server.startup import Opened
from roost.server.watches import Topic

CLUSTER = (Topic("clusters"),)

_ROUND_S = 1.0
_CATCH_UP_S = 2
_HAND_OVER_S = 5
_RETRY_S = 30
_VALUES_PER_COMMIT = 200
_BYTES_PER_COMMIT = 2 * 2**20
_DOWN = "it is down; start it, or go on without it with `roost keyring rotate --force`"

_log = logging.getLogger(__name__)


class KeyRotator:
    def __init__(self, opened: Opened, members: Members, trust: ssl.SSLContext | None) -> None:
        self.root_key = opened.root_key
        self._server, self._keyring, self._election = opened.server, opened.keyring, opened.election
        self._members, self._trust = members, trust
        self._objections: dict[str, str] = {}  # By server, in the last round.
        self._damage = self._file_fault = ""
        self._rekey_at_s = self._snapshot_at_s = 0.0

    @property
    def obstacles(self) -> list[str]:
        """What keeps a rotation from finishing by itself. Only the leader knows."""
        cluster, history = self._server.state.cluster, self._server.history
        found = [
            f"the server at {name} lacks the new key: {cause}"
            for name, cause in self._objections.items()
            if cluster.rotation
        ]
        if self._damage and any(each.is_rekeying for each in cluster.keyring):
            found.append(self._damage)
        if self._file_fault:
            found.append(self._file_fault)
        if history.needs_scrub and history.snapshot_fault:
            found.append(f"the store keeps what an old key opens: {history.snapshot_fault}")
        return found

    @property
    def is_held(self) -> bool:
        """Whether the last round met a server that lacks the new key, and must be waited for."""
        rotation = self._server.state.cluster.rotation
        return bool(self._objections and rotation and not rotation.skips_absent)

    @property
    def stage(self) -> str:
        cluster = self._server.state.cluster
        if cluster.rotation:
            return "distributing"
        if any(each.is_rekeying for each in cluster.keyring):
            return "rekeying"
        has_old_file = self.root_key.is_unsettled(cluster)
        return "scrubbing" if self._server.history.needs_scrub or has_old_file else "done"

    def check_can_begin(self) -> None:
        """Raises Refused."""
        if fault := self._keyring.fault(self._server.state.cluster):
            raise Refused(fault)
        if self._server.state.cluster.rotation is None:
            self.root_key.make_next()
            self._objections = {}

    async def run(self) -> None:
        """On every server. Runs until it is cancelled."""
        watches, complaint = self._server.watches, ""
        while True:
            seen = watches.index_of(CLUSTER)
            try:
                await self._round()
                complaint = ""
            except Exception as error:  # A bug here must not end the server.
                if repr(error) != complaint:
                    complaint = repr(error)
                    _log.exception("the rotation of keys failed, and is tried again")
            await watches.wait(CLUSTER, seen, _ROUND_S)

    async def receive(self, wrapped: bytes) -> bool:
        """A standby's part. False if no holder of the root key sent that. Raises Refused."""
        if (secret := self._keyring.unwrap_root(wrapped)) is None:
            return False
        server, give_up_at_s = self._server, time.monotonic() + _CATCH_UP_S
        while not (
            (rotation := server.state.cluster.rotation) and rotation.digest == digest_of_key(secret)
        ):
            if (left_s := give_up_at_s - time.monotonic()) <= 0:
                raise Conflict("it has not heard of this rotation; see its log")
            await server.watches.wait(CLUSTER, server.watches.index_of(CLUSTER), left_s)
        self.root_key.keep_next(secret, server.state.cluster)
        return True

    async def rekey(self, key_ids: Collection[str]) -> str:
        """Put what these keys encrypt under the newest. Returns why a value could not be."""
        server, damage = self._server, ""
        values = {e.sealed: e for e in sealed_values(server.state) if e.key_id in key_ids}
        for batch in _batches(values.values()):
            new, sealed = server.state.cluster.keyring[-1], {}
            for value in batch:
                try:
                    sealed[value.sealed] = self._resealed(value, new)
                except Refused as error:
                    damage = str(error)
            await server.execute(Reseal(new.id, tuple(each.key for each in batch), sealed))
        return damage

    async def _round(self) -> None:
        self._settle()
        if self._server.leads:
            with suppress(Refused, JournalError):  # It no longer leads, or the state has moved on.
                await self._lead()

    def _settle(self) -> None:
        try:
            self.root_key.settle(self._server.state.cluster)
            self._file_fault = ""
        except OSError as error:
            if not self._file_fault:
                self._file_fault = f"cannot replace {self.root_key.file}: {error.strerror}"
                _log.error("%s", self._file_fault)

    async def _lead(self) -> None:
        server, now_s = self._server, time.monotonic()
        if (
            self._members.has_operators_etcd
            and self._live.keys() - server.state.cluster.key_holders
        ):
            await server.execute(NoteServers(tuple(self._live)))
        if rotation := server.state.cluster.rotation:
            await self._distribute(rotation)
        rekeying = {each.id for each in server.state.cluster.keyring if each.is_rekeying}
        if rekeying and now_s >= self._rekey_at_s:
            self._damage = await self.rekey(rekeying)
            self._rekey_at_s = now_s + _RETRY_S * bool(self._damage)
            await server.execute(EndRekeying())
        history = server.history
        if not (history.has_former_keys and history.snapshot_fault):
            self._snapshot_at_s = now_s + _RETRY_S
        elif now_s >= self._snapshot_at_s:
            history.is_snapshot_due, self._snapshot_at_s = True, now_s + _RETRY_S

    @property
    def _live(self) -> dict[str, str]:
        """The URLs of the servers that hold a lease, by name."""
        return {e.name: e.address for e in self._election.members} if self._election else {}

    async def _distribute(self, rotation: KeyRotation) -> None:
        server, root_key, me = self._server, self.root_key, self._members.name
        if not server.state.cluster.keyring:  # Only a data key tells which root key is in use.
            await server.execute(AddKey(self._keyring.new_key()))
        try:
            secret = root_key.next_with(rotation.digest) or root_key.make_next()
            root_key.keep_next(secret, server.state.cluster)
        except Refused as refusal:
            self._objections = {me: str(refusal)}
            return
        if (digest := digest_of_key(secret)) != rotation.digest:
            await server.execute(ProposeRootKey(rotation.key_id, digest))

        # Only to those with a lease: the address of one that is down may have changed hands.
        live, wrapped = self._live, self._keyring.wrap_root(secret)
        others = [name for name in live if name != me]
        causes = await asyncio.gather(*(self._hand_over(live[name], wrapped) for name in others))
        objections = {name: cause for name, cause in zip(others, causes, strict=True) if cause}
        async with self._members.changing:  # A server that joins is given the key in use.
            if not rotation.skips_absent:
                objections |= {name: _DOWN for name in await self._known() if name not in live}
            self._objections = objections
            if not objections and live == self._live and (me in live or self._members.is_alone):
                await self._switch(secret, rotation.key_id)

    async def _known(self) -> Sequence[str]:
        """An operator's etcd forgets a server that stops, so the cluster's own record has those."""
        if self._members.is_alone or self._members.has_operators_etcd:
            return self._server.state.cluster.key_holders
        return [each.name for each in await self._members.current()]

    async def _switch(self, secret: bytes, key_id: str) -> None:
        server, wrapper = self._server, Keyring(self.root_key.next_file, secret)
        old = (wrapper.wrap(e.id, self._keyring.unwrap(e)) for e in server.state.cluster.keyring)
        holders = tuple(self._live) if self._members.has_operators_etcd else ()
        keys = (*old, wrapper.new_key(key_id))
        await server.execute(SwitchRootKey(digest_of_key(secret), holders, keys))
        self._settle()

    async def _hand_over(self, address: str, wrapped: bytes) -> str:
        """Why that server has not stored the key, or the empty string."""
        trust = trust_for(address, self._trust)
        try:
            async with (
                asyncio.timeout(_HAND_OVER_S),
                aiohttp.ClientSession() as http,
                http.put(
                    address + ROOT_KEY_PATH, data=wrapped, ssl=trust, allow_redirects=False
                ) as answer,
            ):
                if answer.status == HTTPStatus.NO_CONTENT:
                    return ""
                if answer.status in (HTTPStatus.BAD_REQUEST, HTTPStatus.CONFLICT):
                    return await answer.text(errors="replace")
                return f"it answered HTTP {answer.status}; upgrade it, or see its log"
        except (aiohttp.ClientError, OSError):
            return "the leader cannot reach it"

    def _resealed(self, value: SealedValue, new: WrappedKey) -> bytes:
        if not value.path:
            from roost.server.authority import OwnAuthority

            own = OwnAuthority(self._server, self._keyring)
            return own.resealed(value.sealed, value.key_id, new)
        plain = self._keyring.unseal(self._server.state.cluster, value)
        return self._keyring.seal(new, value.namespace, value.path, plain)


def _batches(values: Collection[SealedValue]) -> Iterator[list[SealedValue]]:
    """Each is encrypted without a pause, and is one commit."""
    batch: list[SealedValue] = []
    size = 0
    for value in values:
        batch.append(value)
        size += len(value.sealed)
        if len(batch) == _VALUES_PER_COMMIT or size >= _BYTES_PER_COMMIT:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
