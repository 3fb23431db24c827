"""Questions to a node, such as for a log. The node dials back, and answers on that socket."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import NamedTuple
from weakref import WeakValueDictionary

from roost.model.commands import Unavailable
from roost.model.messages import Answer, Call, Feed, Input, Question
from roost.server.sessions import NodeConnection

DIAL_BACK_TIMEOUT_S = 10


class CallStream(NamedTuple):
    answers: AsyncIterator[Answer]
    send: Callable[[Input | Feed], Awaitable[None]]


class _Connected(NamedTuple):
    stream: CallStream
    finished: asyncio.Event


class _Pending(NamedTuple):
    node_id: str
    connected: asyncio.Future[_Connected]


class Calls:
    def __init__(self) -> None:
        self._pending: dict[str, _Pending] = {}
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def turn(self, node_id: str) -> asyncio.Lock:
        """For calls whose answers must be committed in the order that the node gave them."""
        return self._turns.setdefault(node_id, asyncio.Lock())

    @asynccontextmanager
    async def ask(
        self, node_id: str, link: NodeConnection, question: Question
    ) -> AsyncIterator[CallStream]:
        call_id = str(uuid.uuid4())
        connected: asyncio.Future[_Connected] = asyncio.get_running_loop().create_future()
        self._pending[call_id] = _Pending(node_id, connected)
        try:
            link.send(Call(call_id, question))
            await asyncio.wait([connected], timeout=DIAL_BACK_TIMEOUT_S)
            if not connected.done():
                raise Unavailable(f"the node did not answer within {DIAL_BACK_TIMEOUT_S} s")
            yield connected.result().stream
        finally:
            self._pending.pop(call_id, None)
            if connected.done():
                connected.result().finished.set()

    def is_for(self, call_id: str, node_id: str) -> bool:
        return call_id in self._pending and self._pending[call_id].node_id == node_id

    async def answer(self, call_id: str, stream: CallStream) -> None:
        """Hand a node's socket to whoever asked, and return when they are done with it."""
        if pending := self._pending.pop(call_id, None):
            finished = asyncio.Event()
            pending.connected.set_result(_Connected(stream, finished))
            await finished.wait()
