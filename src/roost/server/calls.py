"""Questions to a node, such as for a log. The node dials back, and answers on that socket."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import NamedTuple
from weakref import WeakValueDictionary

from roost.model.commands import Unavailable
from roost.model.messages import Answer, Call, Input, Question
from roost.server.sessions import Link

DIAL_BACK_TIMEOUT_S = 10


class Line(NamedTuple):
    answers: AsyncIterator[Answer]
    send: Callable[[Input], Awaitable[None]]


class _PickedUp(NamedTuple):
    line: Line
    hung_up: asyncio.Event


class _Ringing(NamedTuple):
    node_id: str
    picked_up: asyncio.Future[_PickedUp]


class Calls:
    def __init__(self) -> None:
        self._ringing: dict[str, _Ringing] = {}
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def turn(self, node_id: str) -> asyncio.Lock:
        """For calls whose answers must be committed in the order that the node gave them."""
        return self._turns.setdefault(node_id, asyncio.Lock())

    @asynccontextmanager
    async def ask(self, node_id: str, link: Link, question: Question) -> AsyncIterator[Line]:
        call_id = str(uuid.uuid4())
        picked_up: asyncio.Future[_PickedUp] = asyncio.get_running_loop().create_future()
        self._ringing[call_id] = _Ringing(node_id, picked_up)
        try:
            link.send(Call(call_id, question))
            await asyncio.wait([picked_up], timeout=DIAL_BACK_TIMEOUT_S)
            if not picked_up.done():
                raise Unavailable(f"the node did not answer within {DIAL_BACK_TIMEOUT_S} s")
            yield picked_up.result().line
        finally:
            self._ringing.pop(call_id, None)
            if picked_up.done():
                picked_up.result().hung_up.set()

    def is_for(self, call_id: str, node_id: str) -> bool:
        return call_id in self._ringing and self._ringing[call_id].node_id == node_id

    async def answer(self, call_id: str, line: Line) -> None:
        """Hand a node's socket to whoever asked, and return when they are done with it."""
        if ringing := self._ringing.pop(call_id, None):
            hung_up = asyncio.Event()
            ringing.picked_up.set_result(_PickedUp(line, hung_up))
            await hung_up.wait()
