"""Reads job files and policies in a worker process, so that none can stall or exhaust the server.

The worker starts when it is needed, and ends when it has been idle for a moment.
"""

import asyncio
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from typing import Any

import msgspec

from roost.host.child_environment import python_environment
from roost.model.acl import Rules
from roost.model.commands import Overloaded, Refused

TIME_LIMIT_S = 8
MAX_WAITING = 256
_IDLE_S = 2
_LONGEST_ANSWER_BYTES = 64 * 2**20


class _Answer(msgspec.Struct):
    read: msgspec.Raw = msgspec.Raw()
    error: str | None = None


class Parser:
    def __init__(self) -> None:
        self._worker: Process | None = None
        self._turn = asyncio.Lock()
        self._waiting = 0
        self._idle: asyncio.TimerHandle | None = None

    async def parse(self, text: str, variables: str, canonicalize: bool) -> msgspec.Raw:
        """The job in Nomad's JSON. `variables` is the text of a variable file."""
        return await self._read("job file", text, variables, canonicalize)

    async def review(self, text: str, variables: str, flags: dict[str, str]) -> Any:
        """The job as it was written, unless it has errors; and its problems, each with its line."""
        return msgspec.json.decode(await self._read("draft", text, variables, flags))

    async def parse_policy(self, text: str) -> Rules:
        return msgspec.json.decode(await self._read("policy", text), type=Rules)

    async def warm_up(self) -> None:
        """Start the worker ahead of the first file, which would wait a fifth of a second."""
        with suppress(OSError):  # That file's sender will hear of it.
            await self._start_worker()
            self._stop_when_idle()

    async def close(self) -> None:
        if worker := self._stop_worker():
            await worker.wait()

    async def _read(self, kind: str, *arguments: object) -> msgspec.Raw:
        if self._waiting >= MAX_WAITING:
            raise Overloaded("too many job files are waiting to be read; try again shortly")
        question = msgspec.json.encode([kind, *arguments]) + b"\n"
        self._waiting += 1
        try:
            async with self._turn:
                answer = msgspec.json.decode(await self._ask(kind, question), type=_Answer)
        finally:
            self._waiting -= 1
        if answer.error is not None:
            raise Refused(answer.error)
        return answer.read

    async def _ask(self, kind: str, question: bytes) -> bytes:
        if self._idle:
            self._idle.cancel()
        answer = b""
        try:
            async with asyncio.timeout(TIME_LIMIT_S):
                answer = await self._exchange(question)
        except TimeoutError:
            raise Refused(f"reading the {kind} is over the limit of {TIME_LIMIT_S} s") from None
        except (ConnectionError, ValueError):
            pass
        finally:
            if not answer.endswith(b"\n"):  # It is dead, or owes an answer that nobody wants.
                self._stop_worker()
        if self._worker is None:
            raise Refused(f"reading the {kind} is over the limit on memory")
        self._stop_when_idle()
        return answer

    async def _start_worker(self) -> Process:
        if self._worker is None or self._worker.returncode is not None:
            self._worker = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "roost.api.parse_worker"),
                env=python_environment(),
                stdin=PIPE,
                stdout=PIPE,
                limit=_LONGEST_ANSWER_BYTES,
                start_new_session=True,  # Ctrl-C is for the server, which then ends its worker.
            )
        return self._worker

    async def _exchange(self, question: bytes) -> bytes:
        worker = await self._start_worker()
        stdin, stdout = worker.stdin, worker.stdout
        if stdin is None or stdout is None:
            raise RuntimeError("the worker was started without pipes")
        stdin.write(question)
        await stdin.drain()
        return await stdout.readline()

    def _stop_when_idle(self) -> None:
        self._idle = asyncio.get_running_loop().call_later(_IDLE_S, self._stop_worker)

    def _stop_worker(self) -> Process | None:
        worker, self._worker = self._worker, None
        if worker:
            with suppress(ProcessLookupError):
                worker.kill()
        return worker
