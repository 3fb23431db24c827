"""Runs a process's endless chores beside the one thing that it waits for."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


async def run_until(*work: Coroutine[Any, Any, T]) -> T:
    """Returns or raises as the first of them does, once the others have been cancelled.

    Unlike a TaskGroup it wraps no exception in a group, so a StartupError stays one sentence.
    """
    tasks = [asyncio.create_task(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    results = [task.result() for task in tasks if task in done]
    return results[0]
