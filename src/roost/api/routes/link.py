"""The WebSockets that nodes dial: the link, and one for each call."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import TypeVar

import msgspec
from aiohttp import WSMsgType, web

from roost.api.access.needs import NODE_CREDENTIAL, caller_of, needs
from roost.api.requests import Forbidden
from roost.api.services import SERVICES, server_of
from roost.model.messages import (
    CALL_PATH,
    LINK_PATH,
    MAX_MESSAGE_BYTES,
    Answer,
    FromNode,
    FromServer,
)
from roost.server.calls import CallStream
from roost.server.sessions import Session

T = TypeVar("T")

MAX_UNSENT_MESSAGES = 1000
_CLOSE_TIMEOUT_S = 2
_FROM_NODE: msgspec.msgpack.Decoder[FromNode] = msgspec.msgpack.Decoder(FromNode)
_ANSWER: msgspec.msgpack.Decoder[Answer] = msgspec.msgpack.Decoder(Answer)

_log = logging.getLogger(__name__)

routes = web.RouteTableDef()


@routes.get(LINK_PATH)
@needs(NODE_CREDENTIAL)
async def link(request: web.Request) -> web.WebSocketResponse:
    server = server_of(request)
    sessions, commits = server.leader.sessions, server.leader.commits
    node_id = caller_of(request).node_id
    credential = server.state.credentials[node_id] if node_id else None
    socket = await _accept(request)
    session = Session(_SocketConnection(request, socket), credential)
    try:
        async for message in _messages(socket, _FROM_NODE):
            sessions.receive(session, message)
            # A heartbeat gives the writer nothing to do, and a second report no reason to hurry.
            if commits.waiting == 1 or commits.is_urgent:
                server.wake()
    finally:
        sessions.end(session)
    return socket


@routes.get(CALL_PATH)
@needs(NODE_CREDENTIAL)
async def call(request: web.Request) -> web.WebSocketResponse:
    calls, call_id = request.app[SERVICES].calls, request.match_info["call_id"]
    if (node_id := caller_of(request).node_id) and not calls.is_for(call_id, node_id):
        raise Forbidden("Permission denied: no such call waits for this node")
    socket = await _accept(request)
    stream = CallStream(
        _messages(socket, _ANSWER), lambda given: socket.send_bytes(msgspec.msgpack.encode(given))
    )
    await calls.answer(call_id, stream)
    if request.transport:  # A node that takes no more input would never take the goodbye.
        asyncio.get_running_loop().call_later(_CLOSE_TIMEOUT_S, request.transport.abort)
    await socket.close()
    return socket


async def _accept(request: web.Request) -> web.WebSocketResponse:
    socket = web.WebSocketResponse(
        timeout=_CLOSE_TIMEOUT_S, compress=False, max_msg_size=MAX_MESSAGE_BYTES
    )
    await socket.prepare(request)
    return socket


async def _messages(
    socket: web.WebSocketResponse, decoder: "msgspec.msgpack.Decoder[T]"
) -> AsyncIterator[T]:
    async for frame in socket:
        if frame.type is not WSMsgType.BINARY:
            return
        try:
            message = decoder.decode(frame.data)
        except (msgspec.DecodeError, UnicodeError) as error:
            _log.warning("a node sent a message that cannot be read: %s", error)
            return
        yield message


class _SocketConnection:
    """Sends without waiting, so that a slow node holds up no commit."""

    def __init__(self, request: web.Request, socket: web.WebSocketResponse) -> None:
        self._transport = request.transport
        self._socket = socket
        self._unsent: deque[FromServer] = deque()
        self._closing = False
        self._sender: asyncio.Task[None] | None = None

    def send(self, message: FromServer) -> None:
        if len(self._unsent) >= MAX_UNSENT_MESSAGES:
            self.close()
        elif not self._closing:
            self._unsent.append(message)
            self._flush()

    def close(self) -> None:
        if not self._closing:
            self._closing = True
            self._flush()
            if self._transport:  # A frozen node would never take the last messages.
                asyncio.get_running_loop().call_later(_CLOSE_TIMEOUT_S, self._transport.abort)

    def _flush(self) -> None:
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())

    async def _send_all(self) -> None:
        with suppress(ConnectionError):
            while self._unsent:
                await self._socket.send_bytes(msgspec.msgpack.encode(self._unsent.popleft()))
            if self._closing:
                await self._socket.close()
