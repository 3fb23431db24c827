"""The joiner's side of `model.server_joining`.

Everything that can be checked is, before either side changes anything. The token's secret goes
only to a server that the pinned authority vouches for.
"""

import asyncio
import logging
import ssl
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import NamedTuple, TypeVar

import aiohttp
import msgspec
from msgspec.structs import replace
from yarl import URL

from roost.host.data_folder import write_secret
from roost.host.errors import StartupError
from roost.host.lifetime import run_until
from roost.host.trust import trust_for, trusting
from roost.model.credentials import AUTHORITY_PATH, pin_of
from roost.model.problem import quoted
from roost.model.server_joining import (
    ADMIT_PATH,
    CHECK_PATH,
    PROMOTE_PATH,
    Admitted,
    Application,
    Checked,
)
from roost.model.server_members import CLUSTER_HEADER
from roost.server.auth import digest
from roost.server.config import JoinConfig
from roost.server.managed import addresses, certificates
from roost.server.managed.folder import Membership
from roost.server.managed.process import EtcdProcess
from roost.server.managed.setup import SHARED_FILES, own_setup
from roost.server.managed.store import ManagedStore

T = TypeVar("T")

MOST_SKEW_S = 60
_ASK_S = 90
_PATIENCE_S = 120  # With a cluster that says to try again, or has stopped answering.
_RETRY_S = 0.25
_SECOND_TRY_S = 2
_MOST_BYTES = 2**20

_log = logging.getLogger(__name__)


class _Unanswered(StartupError):
    pass


class _NotALearner(StartupError):
    pass


class _Answer(NamedTuple):
    status: int
    cluster_id: str
    date: str
    body: bytes


async def join(store: ManagedStore) -> bool:
    """Returns whether this server has just been given its vote. Raises StartupError."""
    wish, kept, folder = store.config.join, store.membership, store.folder
    if wish is None:
        return False
    is_same_token = kept is not None and kept.token_digest == digest(wish.token.secret)
    if is_same_token and store.state != "joining":  # A service is restarted with its first flags.
        return False
    if store.state == "alone":
        for name in (folder.journal.name, *SHARED_FILES):
            if (folder.data_dir / name).exists():
                raise StartupError(
                    f"the data folder {folder.data_dir} is that of another cluster's server, since "
                    f"it holds {name}; to join, give this server an empty one"
                )
    joiner = _Joiner(store, wish)
    if kept and kept.state == "member" and folder.has_etcd_data:
        try:
            if await joiner.is_member(kept):
                _log.info("this server is a member already, and the join token stays unused")
                return False
        except _Unanswered as error:  # Its cluster may be waiting for this very server.
            _log.warning("--join is ignored, since this server is a member: %s", error)
            return False
    if not (kept and kept.state == "joining" and await joiner.resume(kept)):
        await joiner.join()
    _log.info("this server has joined, and needs the join token no more")
    return True


class _Joiner:
    def __init__(self, store: ManagedStore, wish: JoinConfig) -> None:
        self._store, self._token = store, wish.token
        self._servers = [URL(each) for each in wish.servers]
        if wish.token.pin:
            self._servers = [each.with_scheme("https") for each in self._servers]
        self._server = self._servers[0]
        self._trust: ssl.SSLContext | bool = False
        self._cluster_id = ""

    async def is_member(self, kept: Membership) -> bool:
        await self._identify()
        application = await self._application(kept.peer, kept.member_id)
        try:
            async with asyncio.timeout(_ASK_S / 6):
                if not (await self._put(CHECK_PATH, application, Checked)).is_member:
                    return False
        except (StartupError, TimeoutError) as error:
            raise _Unanswered(str(error) or f"{self._server} has no leader") from None
        self._store.keep(replace(kept, token_digest=digest(self._token.secret)))
        return True

    async def join(self) -> None:
        store = self._store
        await own_setup(store.config, store.listen_ip)  # What it lacks itself is said first.
        await self._identify()
        guess = addresses.own_ip_towards(self._server.host or "", self._server.port or 0)
        peer = addresses.joined(store.own_host(guess), store.hold_peer_port())
        application = await self._application(peer)
        to_reach = (await self._put(CHECK_PATH, application, Checked)).to_reach
        await asyncio.gather(*map(_check_reaches, to_reach))
        membership = self._keep(await self._put(ADMIT_PATH, application, Admitted), peer)
        etcd = await store.start_etcd(membership)
        await etcd.until_ready()
        await self._get_vote(etcd, membership)

    async def resume(self, kept: Membership) -> bool:
        """False if it must begin again. It may have got its vote, and the quorum may need it."""
        store = self._store
        if not store.folder.has_etcd_data:
            return False
        etcd = await store.start_etcd(kept)
        try:
            await etcd.until_ready()
        except StartupError:  # It was dropped meanwhile.
            pass
        else:
            with suppress(_NotALearner):
                await self._get_vote(etcd, replace(kept, token_digest=digest(self._token.secret)))
                return True
        await store.stop_etcd()
        return False

    async def _get_vote(self, etcd: EtcdProcess, membership: Membership) -> None:
        async def ask() -> None:
            if not self._cluster_id:
                await self._identify()
            application = await self._application(membership.peer, membership.member_id)
            await self._put(PROMOTE_PATH, application, type(None))

        async def watch() -> None:
            while True:
                await etcd.status()  # It raises if etcd has ended.
                await asyncio.sleep(_RETRY_S)

        try:
            await run_until(ask(), watch())
        except StartupError:
            status = await etcd.status()
            if status is None or status.is_learner:  # Or only the answer was lost.
                raise
        self._store.keep(replace(membership, state="member"))

    def _keep(self, admitted: Admitted, peer: str) -> Membership:
        store, folder = self._store, self._store.folder
        membership = Membership(
            state="joining",
            cluster_id=self._cluster_id,
            member_id=admitted.member_id,
            peer=peer,
            peers=admitted.peers,
            token_digest=digest(self._token.secret),
        )
        folder.discard_store()
        store.keep(membership)
        certificates.keep_authority(folder, admitted.authority)
        with folder.writing():
            for name in admitted.files.keys() & SHARED_FILES:
                write_secret(folder.data_dir / name, admitted.files[name])
        return membership

    async def _application(self, peer: str, member_id: str = "") -> Application:
        store = self._store
        name = store.name_at(addresses.split(peer)[0])
        return Application(name, peer, await own_setup(store.config, store.listen_ip), member_id)

    async def _identify(self) -> None:
        """Picks the first server that answers, if it is of the right cluster."""
        silences = []
        for self._server in self._servers:  # noqa: B020
            try:
                answer = await self._ask("GET", AUTHORITY_PATH, timeout_s=2 * addresses.DIAL_S)
                break
            except _Unanswered as silence:
                silences.append(silence)
        else:
            raise silences[0]
        server, kept = self._server, self._store.membership
        if answer.status == HTTPStatus.BAD_REQUEST:
            raise StartupError(f"the join token is for a cluster without TLS, unlike {server}")
        if not answer.cluster_id:
            raise StartupError(f"what answers at {server} is no Roost server")
        if self._token.pin and pin_of(answer.body) != self._token.pin:
            raise StartupError(
                f"the join token is for another cluster than the one at {server}, whose authority "
                "it does not pin, so it was not sent"
            )
        if kept and kept.cluster_id != answer.cluster_id:
            raise StartupError(
                f"{server} serves the cluster {answer.cluster_id}, and the data folder "
                f"{self._store.folder.data_dir} is of {kept.cluster_id}; to join, give this server "
                "an empty one"
            )
        _check_clock(server, answer.date)
        pinned = trusting(pem=answer.body.decode()) if self._token.pin else None
        self._trust = trust_for(str(server), pinned)
        self._cluster_id = answer.cluster_id

    async def _put(self, path: str, application: Application, kind: type[T]) -> T:
        give_up_s, told = time.monotonic() + _PATIENCE_S, set()
        while True:
            try:
                return self._understood(await self._ask("PUT", path, application), path, kind)
            except _Unanswered as error:
                if time.monotonic() > give_up_s:
                    raise
                if str(error) not in told:
                    told.add(str(error))
                    _log.info("waiting to join: %s", error)
            await asyncio.sleep(_RETRY_S)

    def _understood(self, answer: _Answer, path: str, kind: type[T]) -> T:
        if answer.status == HTTPStatus.OK:
            try:
                return msgspec.json.decode(answer.body, type=kind)
            except msgspec.DecodeError:
                raise StartupError(f"what answers at {self._server} is no Roost server") from None
        text = answer.body.decode(errors="replace").strip().removeprefix("Permission denied: ")
        text = text if text.isprintable() else quoted(text)
        if answer.status in (HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.TOO_MANY_REQUESTS):
            raise _Unanswered(text)
        if answer.status == HTTPStatus.FORBIDDEN:
            text += "; `roost join-token create --server` makes a new one"
        is_dropped = answer.status == HTTPStatus.NOT_FOUND and path == PROMOTE_PATH
        failure = _NotALearner if is_dropped else StartupError
        raise failure(f"{self._server} did not admit this server: {text}")

    async def _ask(
        self, method: str, path: str, body: Application | None = None, timeout_s: float = _ASK_S
    ) -> _Answer:
        """Only a request with a body carries the token."""
        url, data = self._server.with_path(path), msgspec.json.encode(body) if body else None
        headers = {"X-Nomad-Token": self._token.secret} if body else {}
        try:
            async with (
                asyncio.timeout(timeout_s),
                aiohttp.ClientSession(headers=headers, auto_decompress=False) as http,
                http.request(
                    method, url, ssl=self._trust, data=data, allow_redirects=False
                ) as reply,
            ):
                content = b""
                while len(content) < _MOST_BYTES and (chunk := await reply.content.readany()):
                    content += chunk
                cluster_id, date = (
                    reply.headers.get(name, "") for name in (CLUSTER_HEADER, "Date")
                )
                return _Answer(reply.status, cluster_id, date, content)
        except aiohttp.ClientConnectorCertificateError as error:
            cause = getattr(error.certificate_error, "verify_message", error.certificate_error)
            raise StartupError(f"cannot trust the certificate of {self._server}: {cause}") from None
        except aiohttp.ClientSSLError:
            raise StartupError(
                f"the join token is for a cluster with TLS, unlike {self._server}"
            ) from None
        except (aiohttp.ClientError, OSError) as error:
            cause = addresses.cause_of(getattr(error, "os_error", error))
            raise _Unanswered(
                f"cannot reach port {url.port}/tcp of {url.host} ({cause}); check --server, and "
                "that machine's firewall"
            ) from None


async def _check_reaches(address: str) -> None:
    if await addresses.failure_to_dial(address):
        await asyncio.sleep(_SECOND_TRY_S)  # Another joiner may just have had etcd started there.
        if failure := await addresses.failure_to_dial(address):
            raise StartupError(addresses.closed_port("this machine", address, failure))


def _check_clock(server: URL, date: str) -> None:
    """Whichever server leads judges by its own clock when tokens expire and jobs are due."""
    try:
        skew_s = time.time() - parsedate_to_datetime(date).timestamp()
    except ValueError:
        raise StartupError(f"what answers at {server} is no Roost server") from None
    if abs(skew_s) > MOST_SKEW_S:
        side = "ahead of" if skew_s > 0 else "behind"
        raise StartupError(
            f"this machine's clock is {abs(skew_s):,.0f} s {side} that of {server}; "
            "set both, as `timedatectl set-ntp true` does"
        )
