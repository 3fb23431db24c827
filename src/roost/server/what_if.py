"""Answers long questions, such as what-if, beside the writer, on a copy of what is committed."""

import asyncio
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from roost.core.slices import Sliced
from roost.core.what_if.question import Question
from roost.model.commands import Overloaded, Refused
from roost.server.pacing import in_slices
from roost.state.tables import Batch, Tables

if TYPE_CHECKING:
    from roost.core.what_if.answer import Answer

MOST_AT_ONCE = 3  # Each has a whole set of indexes, and a share of the server's one thread.
TIME_LIMIT_S = 600

T = TypeVar("T")


class Questions:
    def __init__(self) -> None:
        self._places = asyncio.Semaphore(MOST_AT_ONCE)

    async def answer(self, state: Tables, question: Question) -> "Answer":
        from roost.core.what_if.answer import answer  # Start-up need not wait for it.

        return await self.run(state, lambda copy: answer(copy, question, time.time_ns()))

    async def run(self, state: Tables, question: Callable[[Batch], Sliced[T]]) -> T:
        """Cancelling it, as a client does by hanging up, ends the work at its next slice."""
        if self._places.locked():
            raise Overloaded(f"{MOST_AT_ONCE} questions are being answered; ask again soon")
        try:
            async with self._places, asyncio.timeout(TIME_LIMIT_S):
                return await in_slices(question(state.snapshot()))
        except TimeoutError:
            raise Refused(f"there was no answer after {TIME_LIMIT_S // 60} minutes") from None
