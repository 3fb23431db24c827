"""Decides where a server's journal is, moves it, and keeps the server's etcd running.

The journal moves only while the server is closed. `until_moving` says when to close it, and `open`
then moves the journal and gives the settings to serve with. The API's port stays open throughout,
so requests wait, and nodes link again as they do after an election.

Whatever needs etcd is imported late, since a single server starts without it.
"""

import asyncio
import dataclasses
import ipaddress
import logging
import socket
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from roost.host.errors import StartupError
from roost.journal.contract import JournalError
from roost.server.config import ServerConfig
from roost.server.managed import addresses
from roost.server.managed.folder import Membership, StoreFolder

if TYPE_CHECKING:
    from roost.server.managed.process import EtcdProcess

_LOOK_S = 0.25
_RESTART_S = 5
_HOLD_S = 60
_REJOIN = "to join again, start it with --join and a new token"

_log = logging.getLogger(__name__)


class ManagedStore:
    def __init__(self, config: ServerConfig, listen_ip: str, api_port: int) -> None:
        self.config, self.listen_ip, self._api_port = config, listen_ip, api_port
        self.folder = StoreFolder(config.data_dir)
        self.membership = self.folder.read()
        self.etcd: EtcdProcess | None = None
        self.move_failure = ""  # Of the last move to etcd, for the server that was joining.
        self._must_join = config.join is not None
        self._has_just_joined = False
        self._held_port: socket.socket | None = None
        self._founding: Membership | None = None  # Its etcd runs, and waits for the journal.
        self._has_founded = asyncio.Event()
        self._next_restart_s = 0.0

    @property
    def state(self) -> str:
        return self.membership.state if self.membership else "alone"

    @property
    def is_founding(self) -> bool:
        return self._founding is not None

    def own_host(self, guess: str) -> str:
        """At which others reach this server. `guess` counts if it listens on every address."""
        if self.config.advertise:
            return addresses.split(self.config.advertise)[0]
        return guess if ipaddress.ip_address(self.listen_ip).is_unspecified else self.config.host

    def name_at(self, host: str) -> str:
        return self.config.advertise or addresses.joined(host, self._api_port)

    async def open(self) -> ServerConfig:
        """Raises StartupError."""
        if self._founding:
            await self._move_to_etcd(self._founding)
        self._check_folder()
        if self.folder.recovery_request.exists():
            await self._recover()
        if self._must_join:
            from roost.server.managed.joining import join

            self._must_join, self._has_just_joined = False, await join(self)
        if self.membership is None or self.state == "alone":
            return self.config
        self._check_is_member(self.membership)
        etcd = self.etcd or await self.start_etcd(self.membership)
        name = self.name_at(addresses.split(self.membership.peer)[0])
        return dataclasses.replace(self.config, store=etcd.config, advertise=name)

    def note_serving(self) -> None:
        self._has_just_joined = False

    async def until_moving(self) -> None:
        """Meanwhile it restarts etcd. Raises StartupError if this server is removed."""
        if self.state != "member":
            await self._has_founded.wait()
            return
        while not self.folder.recovery_request.exists():
            self._tend_etcd()
            await asyncio.sleep(_LOOK_S)

    def keep(self, membership: Membership) -> None:
        if membership != self.membership:
            self.folder.write(membership)
            self.membership = membership

    def hold_peer_port(self) -> int:
        """A free one, which is given back if no etcd is started on it soon."""
        if self._held_port is None or self._held_port.fileno() < 0:
            self._held_port = addresses.hold_free_peer_port(self.listen_ip)
            asyncio.get_running_loop().call_later(_HOLD_S, self._held_port.close)
        return int(self._held_port.getsockname()[1])

    async def start_etcd(self, membership: Membership) -> "EtcdProcess":
        from roost.server.managed.process import EtcdProcess, installed_version

        host = addresses.split(membership.peer)[0]
        if self.own_host(host) != host:
            raise StartupError(
                f"the other servers know this one at {host}; start it with that address in --bind "
                "or --advertise, or remove it and let it join anew"
            )
        version = await installed_version()
        self._release_port()
        self.etcd = EtcdProcess(
            self.folder, membership, self.name_at(host), self.listen_ip, version
        )
        self.etcd.start()
        return self.etcd

    async def stop_etcd(self) -> None:
        etcd, self.etcd = self.etcd, None
        if etcd:
            await etcd.close()

    async def found(self, cluster_id: str, peer: str) -> None:
        """Starts a single server's etcd, and has the server closed so that its journal moves."""
        from roost.server.managed import certificates

        digest = self.membership.token_digest if self.membership else ""
        founder = Membership(
            state="member",
            cluster_id=cluster_id,
            member_id="",
            peer=peer,
            peers={},
            token_digest=digest,
        )
        self.folder.discard_store()
        certificates.keep_authority(self.folder, certificates.new_authority(cluster_id))
        try:
            status = await (await self.start_etcd(founder)).until_ready()
        except BaseException:
            await self.stop_etcd()
            raise
        self._founding = replace(
            founder, member_id=status.member_id, peers={status.member_id: peer}
        )
        self._has_founded.set()

    async def __aenter__(self) -> "ManagedStore":
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            if self._has_just_joined and isinstance(error, StartupError):
                await self._withdraw()
        finally:
            self._release_port()
            await self.stop_etcd()

    def _check_folder(self) -> None:
        folder = self.folder
        if self.config.store and self.state != "alone":
            raise StartupError(
                f"the server in {folder.data_dir} runs an etcd of its own, and takes no --store"
            )
        if not self.membership and folder.has_etcd_data and not folder.journal.exists():
            raise StartupError(
                f"{folder.membership_file} is missing, though {folder.path} holds a cluster's "
                "state; put it back, or let this server join anew with an empty data folder"
            )

    def _check_is_member(self, membership: Membership) -> None:
        if membership.state == "joining":
            raise StartupError("this server's join was cut off; repeat it, with --join")
        if membership.state == "removed":
            raise self._removed(membership)
        if not self.folder.has_etcd_data:
            raise StartupError(f"etcd's data in {self.folder.etcd_data} is missing; {_REJOIN}")

    def _removed(self, membership: Membership) -> StartupError:
        return StartupError(
            f"this server was removed from cluster {membership.cluster_id}; {_REJOIN}"
        )

    def _tend_etcd(self) -> None:
        if not (self.etcd and self.membership):
            return
        self.etcd.trim_log()
        if self.etcd.was_removed:
            self.keep(replace(self.membership, state="removed"))
            raise self._removed(self.membership)
        if not self.etcd.is_running and time.monotonic() >= self._next_restart_s:
            self._next_restart_s = time.monotonic() + _RESTART_S
            _log.error("%s; starting it again", self.etcd.failure)
            self.etcd.start()

    async def _move_to_etcd(self, founder: Membership) -> None:
        from roost.server.managed import moving

        self._founding = None
        self._has_founded.clear()
        try:
            if self.etcd is None:
                raise JournalError("etcd was stopped")
            await moving.to_etcd(self.folder, self.etcd)
        except JournalError as error:
            self.move_failure = f"the journal could not be moved to etcd: {error}"
            _log.error("%s; this server goes on alone", self.move_failure)
            await self.stop_etcd()
            self.folder.discard_store()
            return
        # If this fails, nobody knows which journal counts, and only a new start can tell.
        self.keep(founder)
        self.folder.discard_journal()
        _log.info("the journal is now in this server's own etcd, at %s", founder.peer)

    async def _recover(self) -> None:
        from roost.server.managed import moving, recovery

        try:
            membership = await recovery.check(self.folder)
            await self.stop_etcd()
            await moving.to_sqlite(self.folder, membership, self.config)
        except (StartupError, JournalError) as error:
            _log.error("this server was not recovered: %s", error)
        else:
            self.keep(replace(membership, state="alone", peers={}))
            self.folder.discard_store()
            _log.warning("this is now the only server; changes that it had not heard of are lost")
        with self.folder.writing():
            self.folder.recovery_request.unlink(missing_ok=True)

    async def _withdraw(self) -> None:
        """It has a vote and cannot start, which would cost two servers their quorum."""
        from roost.journal.etcd import members

        if self.etcd and self.membership:
            with suppress(JournalError):
                await members.remove(self.etcd.client, self.membership.member_id)
                self.keep(replace(self.membership, state="removed"))

    def _release_port(self) -> None:
        if self._held_port:
            self._held_port.close()
