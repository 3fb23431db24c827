"""Answers the server's questions, each on a socket of its own, until the server hangs up."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import msgspec

from roost.model import messages
from roost.model.messages import (
    Accepted,
    Answer,
    Failure,
    ReadChecks,
    ReadHostUsage,
    ReadLog,
    ReadTaskUsage,
)
from roost.model.problem import quoted
from roost.node import usage
from roost.node.folders import AllocationFolders
from roost.node.lifetime import run_until
from roost.node.link import Dialer, Socket, Trouble
from roost.node.logs import read_log
from roost.node.supervisor import Supervisor
from roost.runner.records import AllocationRecord

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Answerer:
    supervisor: Supervisor
    folders: AllocationFolders
    data_dir: Path
    cpu_mhz: int

    async def answers(self, question: messages.Question) -> AsyncIterator[Answer]:
        if isinstance(question, ReadHostUsage):
            yield Accepted()
            yield await asyncio.to_thread(usage.host_usage, self.data_dir, self.cpu_mhz)
            return
        allocation = self.supervisor.runner.allocations.get(question.allocation_id)
        if allocation is None:
            yield Failure(404, f"its node has no files of the allocation {question.allocation_id}")
        elif isinstance(question, ReadTaskUsage):
            yield Accepted()
            for each in await asyncio.to_thread(usage.task_usage, self._pids(allocation)):
                yield each
        elif isinstance(question, ReadChecks):
            results = self.supervisor.check_results(allocation)
            yield Accepted()
            for result in results:
                yield result
        elif failure := _log_failure(allocation, question):
            yield failure
        else:
            yield Accepted()
            folder = self.folders.of_task(allocation.id, question.task).logs
            async for chunk in read_log(folder, question, lambda: self._task_lives(question)):
                yield chunk

    def _pids(self, allocation: AllocationRecord) -> dict[str, int]:
        pids = self.supervisor.pids
        return {name: pids[task.run] for name, task in allocation.tasks.items() if task.run in pids}

    def _task_lives(self, question: ReadLog) -> bool:
        allocation = self.supervisor.runner.allocations.get(question.allocation_id)
        return allocation is not None and allocation.tasks[question.task].phase != "dead"


class Calls:
    """The calls that are being answered."""

    def __init__(self, dialer: Dialer) -> None:
        self._dialer = dialer
        self._tasks: set[asyncio.Task[None]] = set()

    def answer(self, call_id: str, answers: AsyncIterator[Answer]) -> None:
        task = asyncio.create_task(self._answer(call_id, answers))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _answer(self, call_id: str, answers: AsyncIterator[Answer]) -> None:
        try:
            socket = await self._dialer.dial(messages.CALL_PATH.format(call_id=call_id))
        except Trouble as trouble:
            log.warning("cannot answer a question of the server's: %s", trouble)
            return
        async with socket:
            await run_until(_send_all(socket, answers), socket.receive())


async def _send_all(socket: Socket, answers: AsyncIterator[Answer]) -> None:
    with suppress(ConnectionError, aiohttp.ClientError):
        async for answer in answers:
            await socket.send_bytes(msgspec.msgpack.encode(answer))


def _log_failure(allocation: AllocationRecord, question: ReadLog) -> Failure | None:
    task, name = allocation.group.task(question.task), quoted(question.task)
    if task is None:
        return Failure(
            400, f"the allocation has no task {name}, only {', '.join(allocation.tasks)}"
        )
    if task.logs.disabled:
        return Failure(404, f"the task {name} has its logs disabled")
    if not question.follow and not allocation.tasks[task.name].state.started_ns:
        return Failure(404, f"the task {name} has not started, so it has no logs")
    return None
