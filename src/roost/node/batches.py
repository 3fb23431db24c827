"""Runs short blocking calls off the event loop. Those of one turn of the loop share a thread.

With a thread each, hundreds of them spend most of their time handing Python's lock around.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_Call = tuple[Callable[[], Any], asyncio.Future[Any]]
_gathering: dict[asyncio.AbstractEventLoop, list[_Call]] = {}


async def in_batch(call: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """As `asyncio.to_thread`, for a call that waits for nothing but the local disk."""
    loop = asyncio.get_running_loop()
    if loop not in _gathering:
        _gathering[loop] = []
        loop.call_soon(lambda: loop.run_in_executor(None, _run, loop, _gathering.pop(loop)))
    result: asyncio.Future[T] = loop.create_future()
    _gathering[loop].append((partial(call, *args, **kwargs), result))
    return await result


def _run(loop: asyncio.AbstractEventLoop, calls: list[_Call]) -> None:
    outcomes: list[tuple[asyncio.Future[Any], Callable[[Any], None], Any]] = []
    for call, result in calls:
        try:
            if not result.cancelled():
                outcomes.append((result, result.set_result, call()))
        except Exception as error:
            outcomes.append((result, result.set_exception, error))

    def tell() -> None:
        for result, settle, outcome in outcomes:
            if not result.cancelled():
                settle(outcome)

    loop.call_soon_threadsafe(tell)
