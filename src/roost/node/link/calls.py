"""The server's calls: a socket for each, and what the node answers on it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import aiohttp
import msgspec
from msgspec.structs import replace

from roost.host.errors import StartupError
from roost.host.lifetime import run_until
from roost.model import messages
from roost.model.allowances import Allowances
from roost.model.container.settings import Asked
from roost.model.messages import (
    Accepted,
    Answer,
    ApplyMeta,
    Connect,
    Execute,
    Failure,
    FindData,
    FoundData,
    ListProcesses,
    ReadChecks,
    ReadHostUsage,
    ReadLines,
    ReadLog,
    ReadTaskUsage,
    ResolvedImage,
    ResolveImage,
    RestartTasks,
    SignalTasks,
)
from roost.model.problem import quoted
from roost.node.link.contact import Contact, Socket
from roost.node.link.errors import LinkError
from roost.node.store.meta import Meta
from roost.node.supervisor import Supervisor
from roost.node.tasks import usage
from roost.node.tasks.exec_session import serve_connection, serve_exec
from roost.node.tasks.files import answer_about_files
from roost.node.tasks.folders import AllocationFolders
from roost.node.tasks.log_lines import read_lines
from roost.node.tasks.logs import read_log
from roost.node.volumes.found_data import paths_with_data
from roost.runner.records import AllocationRecord
from roost.runner.requests import Refused

if TYPE_CHECKING:
    from roost.node.transfers.calls import DataCalls

log = logging.getLogger(__name__)


class Calls:
    """The calls that are being answered."""

    def __init__(self, contact: Contact) -> None:
        self._contact = contact
        self._tasks: set[asyncio.Task[None]] = set()
        self._writers: WeakValueDictionary[str, asyncio.Task[None]] = WeakValueDictionary()

    def answer(self, call_id: str, answers: AsyncIterator[Answer]) -> None:
        self.serve(call_id, partial(tell, answers))

    def serve(
        self, call_id: str, talk: Callable[[Socket], Awaitable[None]], writes: str = ""
    ) -> None:
        """Of the calls that write one folder, only the latest goes on, however slowly it dials."""
        task = asyncio.create_task(self._serve(call_id, talk))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        if writes:
            self.stop_writing(writes)
            self._writers[writes] = task

    def stop_writing(self, id: str) -> None:
        if task := self._writers.pop(id, None):
            task.cancel()

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _serve(self, call_id: str, talk: Callable[[Socket], Awaitable[None]]) -> None:
        try:
            socket = await self._contact.dial(messages.CALL_PATH.format(call_id=call_id))
        except LinkError as error:
            log.warning("cannot answer a question of the server's: %s", error)
            return
        async with socket:
            with suppress(ConnectionError, aiohttp.ClientError):
                await talk(socket)


async def tell(answers: AsyncIterator[Answer], socket: Socket) -> None:
    """Returns when all are sent, or the server hangs up."""
    await run_until(_send_all(socket, answers), socket.receive())


async def _send_all(socket: Socket, answers: AsyncIterator[Answer]) -> None:
    async for answer in answers:
        await socket.send_bytes(msgspec.msgpack.encode(answer))


@dataclass(frozen=True)
class CallHandler:
    supervisor: Supervisor
    folders: AllocationFolders
    meta: Meta
    data_dir: Path
    cpu_mhz: int
    is_filling: Callable[[str], bool]  # Whether the server last said so of a volume.

    @cached_property
    def _data_calls(self) -> "DataCalls":
        from roost.node.transfers.calls import DataCalls  # Start-up need not wait for it.

        allocations = self.supervisor.runner.allocations
        return DataCalls(self.data_dir, self.folders, allocations, self.is_filling)

    async def serve(self, question: messages.Question, socket: Socket) -> None:
        try:
            if isinstance(question, Execute):
                await self._execute(question, socket)
            elif isinstance(question, Connect):
                await serve_connection(socket, self.supervisor.socket_to(question))
            elif isinstance(question, ReadHostUsage | ApplyMeta):
                await tell(self._about_node(question), socket)
            elif isinstance(question, messages.DataQuestion):
                await self._data_calls.serve(question, socket)
            elif isinstance(question, FindData):
                await tell(self._find_data(question), socket)
            elif isinstance(question, ResolveImage):
                await tell(self._resolve_image(question), socket)
            else:
                await tell(self._about_allocation(question), socket)
        except Refused as refusal:
            await socket.send_bytes(msgspec.msgpack.encode(Failure(400, str(refusal))))

    async def _execute(self, question: Execute, socket: Socket) -> None:
        id, task = question.allocation_id, question.task
        run, asked = self.supervisor.running(id, task), Asked(question.argv, question.user)
        command = await self.supervisor.command_in(id, task, asked, question.as_main)
        await serve_exec(socket, self.data_dir, run, command, question.terminal)

    async def _about_node(self, question: ReadHostUsage | ApplyMeta) -> AsyncIterator[Answer]:
        if isinstance(question, ReadHostUsage):
            yield Accepted()
            yield await asyncio.to_thread(usage.host_usage, self.data_dir, self.cpu_mhz)
        elif isinstance(meta := self.meta.apply(question.changes), Failure):
            yield meta
        else:
            self.supervisor.node = replace(self.supervisor.node, meta=meta.effective)
            yield Accepted()
            yield meta

    async def _find_data(self, question: FindData) -> AsyncIterator[Answer]:
        driver = self.supervisor.node.drivers.get("docker")
        allowances = driver.allowances if driver else Allowances()
        yield Accepted()
        found = await asyncio.to_thread(paths_with_data, question.paths, allowances, self.data_dir)
        yield FoundData(found)

    async def _resolve_image(self, question: ResolveImage) -> AsyncIterator[Answer]:
        from roost.node.images import ImageError  # A node without images never loads these.

        try:
            digest = await self.supervisor.images.store.resolve(question.name)
        except (ImageError, StartupError) as error:
            yield Failure(503, str(error))
        else:
            yield Accepted()
            yield ResolvedImage(digest)

    async def _about_allocation(
        self, question: messages.AllocationQuestion
    ) -> AsyncIterator[Answer]:
        allocation = self.supervisor.runner.allocations.get(question.allocation_id)
        if allocation is None:
            yield Failure(404, f"its node has no files of the allocation {question.allocation_id}")
            return
        match question:
            case ReadTaskUsage():
                yield Accepted()
                for each in await asyncio.to_thread(usage.task_usage, self._pids(allocation)):
                    yield each
            case ReadChecks():
                results = self.supervisor.check_results(allocation)
                yield Accepted()
                for result in results:
                    yield result
            case SignalTasks():
                self.supervisor.signal(allocation.id, question.task or None, question.signal)
                yield Accepted()
            case RestartTasks():
                self.supervisor.restart(allocation.id, question.task or None, question.all_tasks)
                yield Accepted()
            case ListProcesses():
                yield Accepted()
                yield await asyncio.to_thread(usage.processes, self._pids(allocation))
            case ReadLog() | ReadLines():
                async for answer in self._log(allocation, question):
                    yield answer
            case _:
                root = self.folders.of_task(allocation.id, next(iter(allocation.tasks))).task.parent
                async for answer in answer_about_files(root, question):
                    yield answer

    async def _log(
        self, allocation: AllocationRecord, question: ReadLog | ReadLines
    ) -> AsyncIterator[Answer]:
        if failure := _log_failure(allocation, question):
            yield failure
            return
        folder = self.folders.of_task(allocation.id, question.task).logs
        if allocation.has_ended and allocation.started_ns and not folder.exists():
            yield Failure(404, "the allocation's logs are gone: its node needed the room")
            return
        yield Accepted()
        lives = partial(self._task_lives, question)
        if isinstance(question, ReadLog):
            async for chunk in read_log(folder, question, lives):
                yield chunk
        else:
            async for lines in read_lines(folder, question, lives):
                yield lines

    def _pids(self, allocation: AllocationRecord) -> dict[str, int]:
        pids = self.supervisor.pids
        return {name: pids[task.run] for name, task in allocation.tasks.items() if task.run in pids}

    def _task_lives(self, question: ReadLog | ReadLines) -> bool:
        allocation = self.supervisor.runner.allocations.get(question.allocation_id)
        return allocation is not None and allocation.tasks[question.task].phase != "dead"


def _log_failure(allocation: AllocationRecord, question: ReadLog | ReadLines) -> Failure | None:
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
