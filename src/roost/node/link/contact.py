"""A node's servers, its trust in them and its credential. Whatever it asks them goes through here.

Only the link looks for a server. Calls and reads go to the one that it found, so nothing is read
from a server that has not shown itself to be of this node's cluster.
"""

import asyncio
import logging
import socket
import ssl
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

import aiohttp
from msgspec.structs import replace
from yarl import URL

from roost.host.errors import StartupError
from roost.host.trust import trust_for
from roost.model.messages import LINK_PATH
from roost.model.node import Fingerprint
from roost.node.link.errors import LinkError, Misconfigured, Rejected, unreachable
from roost.node.link.membership import Membership, after_rotation, trust_in
from roost.node.link.servers import KnownServers, first_to_answer

log = logging.getLogger(__name__)

Socket = aiohttp.ClientWebSocketResponse

HANDSHAKE_S = 30
BLOCK_S = 60
"""How long a read may ask the server to wait for news."""

_READ_S = BLOCK_S + 15
_LINK_WAIT_S = 3
_MAX_HANDSHAKES = 64  # A fleet must not overflow the server's queue of connections.
_UNACKNOWLEDGED_DATA_MS = 20_000


class Reply(NamedTuple):
    status: int
    news_index: str | None
    body: bytes


class Contact:
    def __init__(
        self,
        servers: KnownServers,
        token: str,
        remember: Callable[[Sequence[str]], None] = lambda _: None,
        keep: Callable[[Membership], None] = lambda _: None,
    ) -> None:
        """`remember` is given the learned servers whenever they change, and `keep` its trust."""
        if not token.isprintable():
            raise StartupError("the token holds a line break or another control character")
        self.servers, self._remember = servers, remember
        self._token, self._keep = token, keep
        self._trust: ssl.SSLContext | None = None
        self._ca_file: Path | None = None
        self.membership = Membership()
        self.has_credential = False
        self._http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=5),
        )
        self._handshakes = asyncio.Semaphore(_MAX_HANDSHAKES)
        self._linked = asyncio.Event()
        self._reads: set[asyncio.Timeout] = set()
        self._warnings: set[str] = set()

    @property
    def has_token(self) -> bool:
        return bool(self._token)

    def adopt(self, membership: Membership, ca_file: Path | None) -> None:
        """The node's own credential takes the place of any token. A pin rules out plain HTTP."""
        self._trust = trust_in(ca_file, membership.authority, membership.retired)
        self.membership, self._ca_file = membership, ca_file
        if membership.credential:
            self._token, self.has_credential = membership.credential, True
        if membership.authority:
            self.servers.insist_on_tls()

    def follow_rotation(self, authority: str, retired: tuple[str, ...]) -> None:
        """Trust `authority` in place of those. If that fails, the next link tries again."""
        if retired[-1] == self._last_retired:
            return
        try:
            membership = after_rotation(self.membership, self._ca_file, authority, retired)
            trust_in(self._ca_file, membership.authority, membership.retired)  # Before it is kept.
            self._keep(membership)
            self.adopt(membership, self._ca_file)
        except (OSError, StartupError) as error:
            log.warning("this node still trusts the cluster's old authority: %s", error)
        else:
            log.info("the cluster has a new authority, and this node no longer trusts the old one")

    def with_trust(self, fingerprint: Fingerprint) -> Fingerprint:
        """What tells the server that the node has followed a rotation."""
        return replace(fingerprint, retired_authority=self._last_retired)

    @property
    def _last_retired(self) -> str:
        return "".join(self.membership.retired[-1:])

    async def find(self) -> tuple[str, Socket]:
        """A socket for the link, and the server that took it. Raises NoAnswer."""
        async with self._handshakes:
            servers = self.servers.to_try(time.monotonic())
            return await first_to_answer(servers, self._open_link, Socket.close, HANDSHAKE_S)

    async def dial(self, path: str) -> Socket:
        """Raises LinkError."""
        async with self._handshakes:
            return await self._open(self.servers.first, path, autoping=True)

    async def read(
        self, path: str, query: Mapping[str, str], headers: Mapping[str, str] | None = None
    ) -> Reply:
        """`path` is already quoted. Raises LinkError, at the latest when the link is lost."""
        try:
            async with asyncio.timeout(_LINK_WAIT_S):
                while not self._linked.is_set():
                    await self._linked.wait()
            async with asyncio.timeout(_READ_S) as limit:
                self._reads.add(limit)
                try:
                    return await self._get(path, query, headers or {})
                finally:
                    self._reads.discard(limit)
        except (aiohttp.ClientError, OSError) as error:
            raise unreachable(self.servers.first, error) from None

    @contextmanager
    def linked_to(self, server: str) -> Iterator[None]:
        """For as long as `server` has welcomed the node."""
        if self._warnings:
            self._warnings.clear()
            log.info("the server at %s is answering", server)
        self.servers.prefer(server)
        self._linked.set()
        try:
            yield
        finally:
            self._linked.clear()
            for limit in self._reads:  # A frozen server would hold them to their end.
                if not limit.expired():
                    limit.reschedule(0)

    def learn(self, addresses: Iterable[str]) -> None:
        if self.servers.learn(addresses):
            self._remember(self.servers.learned)

    def note_failure(self, server: str, error: LinkError) -> None:
        if isinstance(error, Rejected):
            self.servers.back_off(server, time.monotonic())
        else:
            self.servers.try_last(server)
        self.warn_once(str(error))

    def warn_once(self, warning: str) -> None:
        if warning not in self._warnings:
            self._warnings.add(warning)
            log.warning("%s (tasks run on, and the node keeps trying)", warning)

    async def aclose(self) -> None:
        await self._http.close()

    async def _get(self, path: str, query: Mapping[str, str], headers: Mapping[str, str]) -> Reply:
        async with self._http.get(
            URL(self.servers.first).with_path(path, encoded=True).with_query(query),
            headers={"X-Nomad-Token": self._token, **headers},
            ssl=trust_for(self.servers.first, self._trust),
            allow_redirects=False,
        ) as reply:
            return Reply(reply.status, reply.headers.get("X-Nomad-Index"), await reply.read())

    async def _open_link(self, server: str) -> Socket:
        try:
            return await self._open(server, LINK_PATH, autoping=False)
        except Rejected:
            self.servers.back_off(server, time.monotonic())  # Even if another then answers.
            raise

    async def _open(self, server: str, path: str, autoping: bool) -> Socket:
        try:
            async with asyncio.timeout(HANDSHAKE_S):
                opened = await self._http.ws_connect(
                    URL(server).with_path(path),
                    headers={"X-Nomad-Token": self._token},
                    ssl=trust_for(server, self._trust),
                    autoping=autoping,
                    max_msg_size=0,  # A full list of assignments holds every job on the node.
                    timeout=aiohttp.ClientWSTimeout(ws_close=1),
                )
        except aiohttp.WSServerHandshakeError as error:
            raise self._refusal(server, error.status) from None
        except (aiohttp.ClientError, OSError) as error:
            raise unreachable(server, error) from None
        # Heartbeats that the server's machine never acknowledges then break the link.
        if connection := opened.get_extra_info("socket"):
            with suppress(OSError):
                option = (socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _UNACKNOWLEDGED_DATA_MS)
                connection.setsockopt(*option)
        return opened

    def _refusal(self, server: str, status: int) -> LinkError:
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            return Misconfigured(f"the server at {server} {self._what_was_refused()}")
        if status == HTTPStatus.BAD_REQUEST and server.startswith("http:"):
            return Misconfigured(
                f"{server} answered HTTP 400, as a server with TLS does; give this node a join "
                "token with --join, or an address with https:// and --ca-file"
            )
        if status == HTTPStatus.SERVICE_UNAVAILABLE:
            return LinkError(f"the server at {server} cannot serve at the moment")
        return LinkError(f"{server} answered HTTP {status}, and not as a Roost server does")

    def _what_was_refused(self) -> str:
        if self.has_credential:
            return (
                "refused this node's credential: it was revoked, or that is another cluster; "
                "`roost join-token create --node ID` makes a token for --join that readmits a node"
            )
        if self._token:
            return "refused this node's token; check ROOST_TOKEN"
        return "needs a token; give this node a join token with --join, or set ROOST_TOKEN"
