"""Answers what-if questions beside the writer, on a copy of what is committed."""

import asyncio
import time
from typing import TYPE_CHECKING

from roost.core.what_if.question import Question
from roost.model.commands import Overloaded, Refused
from roost.server.pacing import in_slices
from roost.state.tables import Tables

if TYPE_CHECKING:
    from roost.core.what_if.answer import Answer

MOST_AT_ONCE = 3  # Each has a whole set of indexes, and a share of the server's one thread.
TIME_LIMIT_S = 600


class Questions:
    def __init__(self) -> None:
        self._places = asyncio.Semaphore(MOST_AT_ONCE)

    async def answer(self, state: Tables, question: Question) -> "Answer":
        """Cancelling it, as a client does by hanging up, ends the work at its next slice."""
        from roost.core.what_if.answer import answer  # Start-up need not wait for it.

        if self._places.locked():
            raise Overloaded(f"{MOST_AT_ONCE} what-if questions are being answered; ask again soon")
        try:
            async with self._places, asyncio.timeout(TIME_LIMIT_S):
                return await in_slices(answer(state.snapshot(), question, time.time_ns()))
        except TimeoutError:
            raise Refused(f"there was no answer after {TIME_LIMIT_S // 60} minutes") from None
