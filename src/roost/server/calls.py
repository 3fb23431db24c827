"""Questions to a node, such as for a log. The node dials back, and answers on that socket."""

import asyncio
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from roost.model.commands import Unavailable
from roost.model.messages import Answer, Call, Question
from roost.server.sessions import Link

DIAL_BACK_TIMEOUT_S = 10


class _Line(NamedTuple):
    answers: AsyncIterator[Answer]
    hung_up: asyncio.Event


class Calls:
    def __init__(self) -> None:
        self._ringing: dict[str, asyncio.Future[_Line]] = {}

    @asynccontextmanager
    async def ask(self, link: Link, question: Question) -> AsyncIterator[AsyncIterator[Answer]]:
        call_id = str(uuid.uuid4())
        picked_up = self._ringing[call_id] = asyncio.get_running_loop().create_future()
        try:
            link.send(Call(call_id, question))
            await asyncio.wait([picked_up], timeout=DIAL_BACK_TIMEOUT_S)
            if not picked_up.done():
                raise Unavailable(f"the node did not answer within {DIAL_BACK_TIMEOUT_S} s")
            yield picked_up.result().answers
        finally:
            self._ringing.pop(call_id, None)
            if picked_up.done():
                picked_up.result().hung_up.set()

    async def answer(self, call_id: str, answers: AsyncIterator[Answer]) -> None:
        """Hand a node's socket to whoever asked, and return when they are done with it."""
        if picked_up := self._ringing.pop(call_id, None):
            line = _Line(answers, asyncio.Event())
            picked_up.set_result(line)
            await line.hung_up.wait()
