"""Runs, on the leader, a task for each piece of I/O that the committed state calls for."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Hashable, Mapping, Sequence
from typing import Any

from roost.model.commands import Unavailable
from roost.server.loop import Server
from roost.server.watches import Topic

Chores = Mapping[Hashable, Callable[[], Coroutine[Any, Any, None]]]

_LOOK_S, _IDLE_LOOK_S = 1, 60

_log = logging.getLogger(__name__)


async def run_chores(server: Server, tables: Sequence[str], wanted: Callable[[], Chores]) -> None:
    """Until it is cancelled. A task ends with its term, or once its key is no longer wanted.

    One that returns while it is still wanted is started again.
    """
    topics = [Topic(name) for name in ("clusters", *tables)]
    running: dict[Hashable, asyncio.Task[None]] = {}
    try:
        while True:
            seen, chores = server.watches.index_of(topics), wanted()
            term = (server.state.cluster.epoch, server.state.cluster.term) if server.leads else None
            due = {(term, key): chore for key, chore in chores.items() if term}
            for key, task in list(running.items()):
                if key not in due or task.done():
                    running.pop(key).cancel()
                    if (
                        task.done()
                        and not task.cancelled()
                        and (bug := task.exception())
                        and not isinstance(bug, Unavailable)
                    ):
                        _log.error("work on %s failed, and is tried again", tables[0], exc_info=bug)
            running |= {k: asyncio.create_task(e()) for k, e in due.items() if k not in running}
            await server.watches.wait(topics, seen, _LOOK_S if chores else _IDLE_LOOK_S)
    finally:
        for task in running.values():
            task.cancel()
        await asyncio.gather(*running.values(), return_exceptions=True)
