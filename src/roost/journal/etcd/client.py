"""Requests to whichever member of etcd answers, through its JSON gateway.

A member may be dead, frozen or cut off, and a request that it passed to a dying leader is never
answered. So a request that is slow is also sent to the next member, and the first answer counts.
Every request must therefore be harmless when it arrives twice, or late.
"""

import asyncio
import logging
import os
import ssl
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import aclosing
from itertools import cycle
from typing import Any

import aiohttp
from msgspec import DecodeError, json

from roost.host.trust import trusting
from roost.journal.contract import JournalError, Unreachable
from roost.journal.etcd.config import EtcdConfig

Message = dict[str, Any]

PATIENCE_S = 0.4  # Before the next member is asked too.
_GIVE_UP_S = 4.5  # After that: long enough for etcd to elect a leader twice.
_PAUSE_S = 0.05
# gRPC's codes for cancelled, unknown, deadline exceeded, internal and unavailable.
_PASSING_CODES = {1, 2, 4, 13, 14}
_PASSING_WORDS = ("too many requests", "future revision")
_STALE_TOKEN_WORDS = ("invalid auth token", "revision of auth store is old", "user name is empty")

_log = logging.getLogger(__name__)


class Refusal(JournalError):
    """An answer that any member would give."""

    def __init__(self, journal: str, reason: str) -> None:
        super().__init__(f"the journal {journal} refuses this server: {reason}")
        self.reason = reason


class _Trouble(Exception):
    """Another member, or this one later, may do better."""


class Client:
    def __init__(self, config: EtcdConfig) -> None:
        self.name = config.url
        self.endpoints = config.endpoints
        self.is_managed = config.is_managed
        self.favourite = config.endpoints[0]  # The last to answer.
        self._config = config
        self._trust = _trust(config) if config.tls else None
        self._session: aiohttp.ClientSession | None = None
        self._tokens: dict[str, str] = {}
        self._signing_in: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def call(self, path: str, request: Message, patience_s: float = PATIENCE_S) -> Message:
        body, clock = json.encode(request), asyncio.get_running_loop().time
        at = self.endpoints.index(self.favourite)
        turns = cycle(self.endpoints[at:] + self.endpoints[:at])
        deadline = clock() + patience_s + _GIVE_UP_S
        attempts: dict[asyncio.Task[Message], str] = {}
        troubles: dict[str, str] = {}
        try:
            while (left_s := deadline - clock()) > 0:
                endpoint = next(turns)
                troubles.setdefault(endpoint, "no answer")
                attempts[asyncio.create_task(self._ask(endpoint, path, body))] = endpoint
                done, _ = await asyncio.wait(
                    attempts, timeout=min(patience_s, left_s), return_when=asyncio.FIRST_COMPLETED
                )
                for attempt in done:
                    endpoint = attempts.pop(attempt)
                    try:
                        reply = attempt.result()
                    except _Trouble as trouble:
                        troubles[endpoint] = str(trouble)
                    else:
                        self.favourite = endpoint
                        return reply
                if done:
                    await asyncio.sleep(_PAUSE_S)
        finally:
            for attempt in attempts:
                if not attempt.cancel() and not attempt.cancelled():
                    attempt.exception()  # Or asyncio logs it.
        raise self._unreachable(troubles)

    async def call_member(self, endpoint: str, path: str, timeout_s: float) -> Message:
        try:
            async with asyncio.timeout(timeout_s):
                return await self._ask(endpoint, path, b"{}")
        except (_Trouble, TimeoutError) as trouble:
            raise self._unreachable({endpoint: str(trouble) or "no answer"}) from None

    async def stream(
        self, endpoint: str, path: str, request: Message
    ) -> AsyncGenerator[Message, None]:
        try:
            async with aclosing(self._replies(endpoint, path, json.encode(request))) as replies:
                async for reply in replies:
                    yield reply
        except _Trouble as trouble:
            raise self._unreachable({endpoint: str(trouble)}) from None

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _ask(self, endpoint: str, path: str, body: bytes) -> Message:
        try:
            async with await self._post(endpoint, path, body) as response:
                return self._understood(endpoint, response.status, await response.read())
        except (aiohttp.ClientError, OSError) as error:
            raise _Trouble(_cause(error)) from None

    async def _replies(
        self, endpoint: str, path: str, body: bytes
    ) -> AsyncGenerator[Message, None]:
        try:
            async with await self._post(endpoint, path, body) as response:
                async for line in response.content:
                    yield self._understood(endpoint, response.status, line)
        except (aiohttp.ClientError, OSError) as error:
            raise _Trouble(_cause(error)) from None

    async def _post(self, endpoint: str, path: str, body: bytes) -> aiohttp.ClientResponse:
        # A member with no leader is to say so at once.
        headers = {"Grpc-Metadata-Hasleader": "true", "Accept-Encoding": "identity"}
        signed = self._config.user and path != "auth/authenticate"
        if signed and (token := await self._token(endpoint)):
            headers["Authorization"] = token
        if self._session is None:
            connector = aiohttp.TCPConnector(ssl=self._trust or True, limit=0)
            self._session = aiohttp.ClientSession(
                connector=connector, timeout=aiohttp.ClientTimeout()
            )
        url = f"{'https' if self._trust else 'http'}://{endpoint}/v3/{path}"
        return await self._session.post(url, data=body, headers=headers, allow_redirects=False)

    async def _token(self, endpoint: str) -> str:
        async with self._signing_in[endpoint]:
            if endpoint not in self._tokens:
                body = json.encode({"name": self._config.user, "password": self._config.password})
                try:
                    reply = await self._ask(endpoint, "auth/authenticate", body)
                except Refusal as refusal:
                    if "authentication is not enabled" not in refusal.reason:
                        raise
                    _log.warning("etcd at %s has authentication off, and takes no user", endpoint)
                    reply = {}
                self._tokens[endpoint] = reply.get("token", "")
            return self._tokens[endpoint]

    def _understood(self, endpoint: str, status: int, body: bytes) -> Message:
        try:
            reply = json.decode(body, type=Message)
        except DecodeError:
            words = " ".join(body[:200].decode(errors="replace").split())
            raise _Trouble(f"HTTP {status}, {words!r}") from None
        if status == 200 and "error" not in reply:
            result: Message = reply.get("result", reply)  # A stream's replies are wrapped.
            return result
        error = reply["error"] if isinstance(reply.get("error"), dict) else reply
        reason = str(error.get("message", f"HTTP {status}")).rpartition("etcdserver: ")[2]
        self._forget_stale_token(endpoint, reason)
        passing = error.get("code", error.get("grpc_code", 2)) in _PASSING_CODES
        # Some lasting errors come with the code for "unknown".
        if "space exceeded" in reason or "permission denied" in reason:
            raise Refusal(self.name, reason)
        if passing or any(words in reason for words in _PASSING_WORDS):
            raise _Trouble(reason)
        raise Refusal(self.name, reason)

    def _forget_stale_token(self, endpoint: str, reason: str) -> None:
        if any(words in reason for words in _STALE_TOKEN_WORDS):
            if not self._config.user:
                raise Refusal(self.name, "it wants a user and a password; see --store-user")
            self._tokens.pop(endpoint, None)
            raise _Trouble(reason)

    def _unreachable(self, troubles: dict[str, str]) -> Unreachable:
        if self.is_managed:
            return Unreachable(
                f"this server's etcd is down or has no quorum ({', '.join(troubles.values())}); "
                "if most servers are gone for good, `roost server recover` goes on without them"
            )
        causes = "; ".join(f"{endpoint}: {cause}" for endpoint, cause in sorted(troubles.items()))
        return Unreachable(f"etcd cannot be reached ({causes})")


def _cause(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        cause = getattr(error.certificate_error, "verify_message", error.certificate_error)
        return f"its certificate is not trusted: {cause}"
    if isinstance(error, aiohttp.ServerDisconnectedError):
        return "it hung up, as it does if it stops, or wants TLS or a certificate"
    if isinstance(error, aiohttp.ClientConnectorError):
        error = error.os_error
    if isinstance(error, ConnectionError) and error.errno:
        return os.strerror(error.errno).lower()
    return str(error) or type(error).__name__


def _trust(config: EtcdConfig) -> ssl.SSLContext:
    def refuse_passphrase() -> str:
        raise JournalError(f"the key of {config.cert_file} must not have a passphrase")

    files = str(config.ca_file)
    try:
        context = trusting(config.ca_file)
        if config.cert_file:
            files = " and ".join(str(each) for each in (config.cert_file, config.key_file) if each)
            context.load_cert_chain(config.cert_file, config.key_file, refuse_passphrase)
    except OSError as error:
        raise JournalError(f"cannot use {files} to reach etcd: {error.strerror}") from None
    return context
