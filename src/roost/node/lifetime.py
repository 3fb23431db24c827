"""Runs a process's endless chores beside the one thing that it waits for."""

import asyncio
from collections.abc import Coroutine
from typing import Any


async def run_until(*work: Coroutine[Any, Any, object]) -> None:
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
    for task in done:
        task.result()
