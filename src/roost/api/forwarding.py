"""Any server answers any request: one that does not lead passes it to the one that does.

Bodies, streams and WebSockets are piped, and never gathered. The leader checks the token. A request
is tried again only if that cannot do it twice: it had no connection, or it is a read.
"""

import asyncio
import ssl
from collections.abc import Mapping
from contextlib import suppress

import aiohttp
from aiohttp import WSMsgType, hdrs, web
from aiohttp.typedefs import Handler
from multidict import CIMultiDict
from yarl import URL

from roost.api.requests import flag
from roost.host.lifetime import run_until
from roost.host.trust import trust_for
from roost.model.commands import Unavailable
from roost.model.credentials import AUTHORITY_PATH
from roost.model.messages import MAX_MESSAGE_BYTES
from roost.model.rotation import ROOT_KEY_PATH
from roost.model.server_members import Member
from roost.server.election import LeaderElection

Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse

FORWARDED = "X-Roost-Forwarded"
LEADER_WAIT_S = 8
# These tell of the server that is asked.
OWN_PATHS = ("/v1/status/", "/v1/agent/", "/v1/metrics", "/ui", ROOT_KEY_PATH, "/internal/blob/")

_RETRY_S = 0.1
_CONNECT_S = 2
_CLOSE_S = 2
_PROBE_LIFE_S = 1
_OF_ONE_HOP = frozenset(
    {"connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "host", "expect"}
)


class _Undelivered(Exception):
    pass


class Forwarder:
    def __init__(self, election: LeaderElection, trust: ssl.SSLContext | None = None) -> None:
        self._election, self._trust = election, trust
        self._http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(connect=_CONNECT_S),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=(hdrs.ACCEPT, hdrs.ACCEPT_ENCODING, hdrs.CONTENT_TYPE),
            auto_decompress=False,
        )
        self._probe: asyncio.Task[bool] | None = None
        self._probed: Member | None = None
        self._probe_ends_s = 0.0

    @web.middleware
    async def answer(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        election, now = self._election, asyncio.get_running_loop().time
        if request.path.startswith(OWN_PATHS) or _allows_stale(request, election):
            return await handler(request)
        arrived_ns, give_up_at = election.uptime_ns(), now() + LEADER_WAIT_S
        while not election.may_answer(arrived_ns):
            leader = None if election.leads else election.leader
            if leader and FORWARDED not in request.headers:
                began_at = now()
                with suppress(_Undelivered):
                    return await self._while_it_leads(leader, request)
                if now() - began_at > LEADER_WAIT_S:  # A blocking query had been waiting there.
                    give_up_at = now() + LEADER_WAIT_S
            if now() >= give_up_at:
                raise Unavailable(_lost(leader)) if leader else election.leaderless
            with suppress(TimeoutError):
                async with asyncio.timeout(_RETRY_S):
                    await election.news()
        return await handler(request)

    async def reaches_leader(self) -> bool:
        """Whether a request could be passed on. Anyone may ask, so callers share one probe."""
        leader, now_s = self._election.leader, asyncio.get_running_loop().time()
        if leader is None or self._election.leads:
            return self._election.leads
        probe = self._probe
        if not probe or leader != self._probed or (probe.done() and now_s > self._probe_ends_s):
            probe = self._probe = asyncio.create_task(self._answers(leader))
            self._probed, self._probe_ends_s = leader, now_s + _PROBE_LIFE_S
        return await asyncio.shield(probe)

    async def close(self) -> None:
        if self._probe:
            self._probe.cancel()
        await self._http.close()

    async def _answers(self, leader: Member) -> bool:
        url = leader.address + AUTHORITY_PATH
        headers = {hdrs.CONNECTION: "close"}  # An old connection would hide a change of trust.
        try:
            async with (
                asyncio.timeout(_CONNECT_S),
                self._http.get(url, headers=headers, ssl=trust_for(url, self._trust)),
            ):
                return True
        except (aiohttp.ClientError, OSError):
            return False

    async def _while_it_leads(self, leader: Member, request: web.Request) -> web.StreamResponse:
        """A leader that is frozen closes no connection, so its loss of leadership must."""
        url = URL(leader.address + request.rel_url.raw_path_qs, encoded=True)
        is_socket = request.headers.get(hdrs.UPGRADE, "").lower() == "websocket"
        pipe = self._pipe_socket if is_socket else self._pipe_request
        replaced = self._election.until_replaced
        try:
            if response := await run_until(pipe(request, url), replaced(leader)):
                return response
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            raise _Undelivered from None
        except aiohttp.ClientError:
            pass
        if request.writer.output_size and request.transport:
            request.transport.abort()  # So that half an answer does not pass for a whole one.
            return web.Response()
        if request.method == "GET" and not request.body_exists:
            raise _Undelivered
        raise Unavailable(f"{_lost(leader)}, so the request may or may not have taken effect")

    async def _pipe_request(self, request: web.Request, url: URL) -> web.StreamResponse:
        headers = _passed_on(request.headers, FORWARDED)
        if hdrs.CONTENT_ENCODING in headers:  # This server has decoded the body.
            del headers[hdrs.CONTENT_ENCODING]
            headers.pop(hdrs.CONTENT_LENGTH, None)
        body = request.content if request.body_exists else None
        trust = trust_for(str(url), self._trust)
        async with self._http.request(
            request.method, url, headers=headers, data=body, ssl=trust, allow_redirects=False
        ) as answer:
            response = web.StreamResponse(status=answer.status, headers=_passed_on(answer.headers))
            await response.prepare(request)
            async for chunk in answer.content.iter_any():
                await response.write(chunk)
            return response

    async def _pipe_socket(self, request: web.Request, url: URL) -> web.StreamResponse:
        headers = _passed_on(request.headers, FORWARDED)
        for name in {each for each in headers if each.lower().startswith("sec-websocket-")}:
            del headers[name]
        # Pings pass through, since a node takes their answers as the leader's word.
        try:
            far = await self._http.ws_connect(
                url,
                headers=headers,
                ssl=trust_for(str(url), self._trust),
                autoping=False,
                max_msg_size=0,
                timeout=aiohttp.ClientWSTimeout(ws_close=_CLOSE_S),
            )
        except aiohttp.WSServerHandshakeError:
            return await self._pipe_request(request, url)  # For the text of the refusal.
        near = web.WebSocketResponse(
            timeout=_CLOSE_S, autoping=False, compress=False, max_msg_size=MAX_MESSAGE_BYTES
        )
        try:
            await near.prepare(request)
            await run_until(_pump(near, far), _pump(far, near))
        finally:
            await _hang_up(far)
        return near


def _allows_stale(request: web.Request, election: LeaderElection) -> bool:
    """Nomad's `stale` allows an old answer, which is taken up unless another server leads."""
    if request.method != "GET" or "stale" not in request.query:
        return False
    if election.leader not in (None, election.me):
        return False
    return not request.query["stale"] or flag(request, "stale")


def _lost(leader: Member) -> str:
    return f"the leader at {leader.address} stopped answering"


def _passed_on(headers: Mapping[str, str], mark: str = "") -> CIMultiDict[str]:
    kept = CIMultiDict((k, v) for k, v in headers.items() if k.lower() not in _OF_ONE_HOP)
    if mark:
        kept[mark] = "true"
    return kept


async def _pump(source: Socket, sink: Socket) -> None:
    kinds = (WSMsgType.TEXT, WSMsgType.BINARY, WSMsgType.PING, WSMsgType.PONG)
    with suppress(ConnectionError):
        while (frame := await source.receive()).type in kinds:
            data = frame.data.encode() if frame.type is WSMsgType.TEXT else frame.data
            await sink.send_frame(data, frame.type)
        if frame.type is WSMsgType.CLOSE:
            await sink.close(code=frame.data or 1000, message=(frame.extra or "").encode())


async def _hang_up(socket: aiohttp.ClientWebSocketResponse) -> None:
    """Hardly waiting for the goodbye, which a frozen leader would never say."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_RETRY_S):
            await socket.close()
