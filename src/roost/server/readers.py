"""Lets readers catch up between the steps of a large job.

A client that asks one thing after another gets only a few answers while a step is being committed.
It would fall further behind with every step, so the writer waits for it, for a bounded time.
"""

import asyncio
import time

_LONG_STEP_S = 0.005
_SHARE_OF_STEP = 0.5
_QUIET_S = 0.0015  # A client that is behind asks again sooner than this.
_PAUSE_S = 0.001


class Readers:
    def __init__(self) -> None:
        self._answered_s = 0.0

    def note_answer(self) -> None:
        self._answered_s = time.monotonic()

    @property
    def are_busy(self) -> bool:
        return time.monotonic() - self._answered_s < _QUIET_S

    async def catch_up(self, step_s: float) -> None:
        """After a step that held the loop for so long."""
        if step_s < _LONG_STEP_S:
            return
        until_s = time.monotonic() + step_s * _SHARE_OF_STEP
        await asyncio.sleep(_PAUSE_S)
        while self.are_busy and time.monotonic() < until_s:
            await asyncio.sleep(_PAUSE_S)
