"""Finds a server that answers, without waiting on one that does not.

A frozen server cannot be told from a standby that holds a request through an election. So neither
is given up on: the next server is tried beside it, and the first to answer wins.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, TypeVar

from roost.node.link.trouble import Trouble, TurnedAway

T = TypeVar("T")

HEAD_START_S = 0.5


class NoAnswer(Exception):
    def __init__(self, troubles: dict[str, Trouble]) -> None:
        self.troubles = troubles


async def first_to_answer(
    servers: Sequence[str],
    attempt: Callable[[str], Coroutine[Any, Any, T]],
    discard: Callable[[T], Awaitable[object]],
    patience_s: float,
) -> tuple[str, T]:
    """`attempt` raises Trouble, and must do no harm if made twice. Raises NoAnswer."""
    now = asyncio.get_running_loop().time
    give_up_at = now() + patience_s
    idle, troubles = deque(servers), dict[str, Trouble]()
    running: dict[asyncio.Task[T], str] = {}
    is_due = True
    try:
        while now() < give_up_at:
            if idle and (is_due or idle[0] not in troubles):
                server = idle.popleft()
                running[asyncio.create_task(attempt(server))] = server
            if not running:
                break
            done, _ = await asyncio.wait(
                running, timeout=HEAD_START_S, return_when=asyncio.FIRST_COMPLETED
            )
            is_due = not done
            for task in done:
                server = running.pop(task)
                try:
                    return server, task.result()
                except Trouble as trouble:
                    troubles[server] = trouble
                    if not isinstance(trouble, TurnedAway):
                        idle.append(server)
        silent = {each: Trouble(f"the server at {each} does not answer") for each in servers}
        raise NoAnswer(silent | troubles)
    finally:
        for task in running:
            task.cancel()
        for late in await asyncio.gather(*running, return_exceptions=True):
            if not isinstance(late, BaseException):
                await discard(late)
