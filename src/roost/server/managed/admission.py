"""The leader's side of `model.server_joining`. Each step raises a refusal, and may be repeated."""

import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from roost.core.commands.admission import check_admits_server
from roost.host.errors import StartupError
from roost.journal.contract import JournalError
from roost.journal.etcd import members as etcd_members
from roost.journal.etcd.client import Client
from roost.model.commands import AdmitServer, Conflict, NotFound, Refused, Unavailable
from roost.model.credentials import Invitation
from roost.model.server_joining import Admitted, Application, Checked
from roost.server.loop import Server
from roost.server.managed import addresses, certificates
from roost.server.managed.setup import misfit, own_setup, shared_files
from roost.server.members import JOIN_WITH_STORE, Listed, Members

# etcd takes one learner at a time. One whose etcd is not up after this long gives way.
LEARNERS_TURN_S = 10

_MOVING = "the first server is moving its journal to etcd"

_log = logging.getLogger(__name__)


class Admission:
    def __init__(self, server: Server, members: Members) -> None:
        self._server, self._members, self._store = server, members, members.store

    async def check(self, invitation: Invitation, joiner: Application, dialled_ip: str) -> Checked:
        async with self._working():
            listed = await self._members.current()
            if joiner.member_id:
                return Checked(any(each.member_id == joiner.member_id for each in listed))
            await self._check_fits(invitation, joiner, dialled_ip)
            self._in_the_way(joiner, listed)
            for address in (joiner.name, joiner.peer):
                if failure := await addresses.failure_to_dial(address):
                    raise Refused(addresses.closed_port("the leader", address, failure))
            if self._members.is_alone:
                host = self._store.own_host(dialled_ip)
                return Checked(to_reach=(self._store.name_at(host), self._own_peer(dialled_ip)))
            up = (each for each in listed if each.is_up and each.role != "joining")
            return Checked(to_reach=tuple(at for each in up for at in (each.name, each.peer)))

    async def admit(self, invitation: Invitation, joiner: Application, dialled_ip: str) -> Admitted:
        members, store = self._members, self._store
        async with self._working():
            if failure := store.move_failure:
                store.move_failure = ""
                raise Refused(failure)
            await self._check_fits(invitation, joiner, dialled_ip)
            await self._server.execute(AdmitServer(invitation.id, joiner.name))
            if members.is_alone:
                await store.found(self._server.state.cluster.id, self._own_peer(dialled_ip))
                raise Unavailable(_MOVING)
            listed = await members.current()
            for each in self._in_the_way(joiner, listed):
                if each.role == "joining" and each.peer != joiner.peer:
                    if each.is_up or time.monotonic() < self._members.learners_turn_ends_s:
                        raise Unavailable(f"the server at {each.name} is joining first")
                elif each.role != "joining" and each.has_lease:  # Its ports are the joiner's now.
                    raise Unavailable(f"a server at {each.name} is still up")
                await members.drop(each, listed)
            await etcd_members.add_learner(self._client, joiner.peer)
            self._members.learners_turn_ends_s = time.monotonic() + LEARNERS_TURN_S
            peers = {each.id: each.peer for each in await etcd_members.listed(self._client)}
            member_id = next(id for id, peer in peers.items() if peer == joiner.peer)
            authority = certificates.kept_authority(store.folder)
            return Admitted(member_id, peers, authority, shared_files(store.config))

    async def promote(self, invitation: Invitation, joiner: Application) -> None:
        async with self._working():
            listed = await self._members.current()
            found = next((each for each in listed if each.member_id == joiner.member_id), None)
            if not joiner.member_id or found is None or invitation.server_name != joiner.name:
                raise NotFound("another server has taken its turn to join; try again")
            if found.role == "joining":
                if not (found.is_up and await etcd_members.promote(self._client, found.member_id)):
                    raise Unavailable("this server's etcd is catching up")
                _log.info("the server %s has joined", joiner.name)
            await self._server.execute(AdmitServer(invitation.id, joiner.name, has_joined=True))
            await self._members.refresh()

    @property
    def _client(self) -> Client:
        if self._store.etcd is None:
            raise Unavailable("this server's etcd is not running")
        return self._store.etcd.client

    @asynccontextmanager
    async def _working(self) -> AsyncIterator[None]:
        if self._members.has_operators_etcd:
            raise Refused(JOIN_WITH_STORE)
        async with self._members.changing:
            if self._store.is_founding:
                raise Unavailable(_MOVING)
            try:
                yield
            except StartupError as error:
                raise Refused(f"on the leader, {error}") from None
            except JournalError as error:
                raise Unavailable(str(error)) from None

    async def _check_fits(self, invitation: Invitation, joiner: Application, dialled: str) -> None:
        store = self._store
        check_admits_server(invitation, joiner.name)
        try:
            host, _ = addresses.split(joiner.name)
            addresses.split(joiner.peer)
        except ValueError as error:
            raise Refused(str(error)) from None
        own = store.own_host(dialled)
        if not self._members.is_alone:
            own = addresses.split(self._members.name)[0]
        elif own == dialled != store.listen_ip and addresses.is_loopback(own):
            raise Refused("dial the first server at the address that other machines reach it by")
        if addresses.is_loopback(host) != addresses.is_loopback(own):
            raise Refused(
                f"it is at {host} and the leader at {own}, and loopback reaches no other machine; "
                "give each a --bind that the other can dial"
            )
        if joiner.name == store.name_at(own):
            raise Conflict(f"its address {joiner.name} is the leader's")
        if problem := misfit(joiner.setup, await own_setup(store.config, store.listen_ip)):
            raise Refused(problem)

    def _in_the_way(self, joiner: Application, listed: list[Listed]) -> list[Listed]:
        """Any learner, and the dead server whose address the joiner has, which it replaces."""
        for each in listed:
            if each.peer == joiner.peer and each.name != joiner.name and each.role != "joining":
                raise Conflict(
                    f"{each.peer} is where the server {each.name} has its etcd; start that one "
                    f"first, or run `roost server remove {each.name}`"
                )
        return [each for each in listed if each.role == "joining" or each.name == joiner.name]

    def _own_peer(self, dialled_ip: str) -> str:
        return addresses.joined(self._store.own_host(dialled_ip), self._store.hold_peer_port())
