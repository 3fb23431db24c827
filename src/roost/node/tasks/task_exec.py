"""Runs a command inside a running task: with its environment, user, folder and confinement.

The command runs until it exits, the task ends or the caller leaves, and then nothing that it
started is left. See `roost.keeper.task_exec`. A command that cannot be started says so on its
stderr, and exits with a status other than 0.
"""

import asyncio
import errno
import os
import socket
import termios
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from roost.host.child_environment import python_environment
from roost.model.record import SECOND
from roost.node.tasks.keeper_client import keeper_program

Wiring = Literal["apart", "merged", "terminal"]
"""Where stdout and stderr go: to a pipe each, to one pipe, or with stdin to a terminal."""

_CHUNK_BYTES = 64 * 1024
_FIRST_SIZE = (24, 80)
_EXIT_WAIT_S = 5


class CannotEnter(Exception):
    """Its text is a sentence. No command was run."""


class Outcome(NamedTuple):
    exit_code: int | None  # None if it was killed for taking too long.
    output: str  # The end of stdout and stderr together.


class Channel:
    """Our end of a pipe or a terminal. It buffers nothing, so the slower side sets the pace."""

    def __init__(self, fd: int) -> None:
        os.set_blocking(fd, False)
        self._fd = fd
        self._loop = asyncio.get_running_loop()

    async def read(self) -> bytes:
        """Empty at the end."""
        while True:
            # First, so that a command that never stops writing cannot hold up the agent.
            await self._wait(self._loop.add_reader, self._loop.remove_reader)
            try:
                return os.read(self._fd, _CHUNK_BYTES)
            except BlockingIOError:
                continue
            except OSError as error:
                if error.errno != errno.EIO:  # Which is how a terminal ends.
                    raise
                return b""

    async def write(self, data: bytes) -> None:
        """What nobody is left to read is dropped."""
        with suppress(OSError):
            while data and self._fd >= 0:
                await self._wait(self._loop.add_writer, self._loop.remove_writer)
                with suppress(BlockingIOError):
                    data = data[os.write(self._fd, data) :]

    def resize(self, rows: int, columns: int) -> None:
        if os.isatty(self._fd):
            termios.tcsetwinsize(self._fd, (rows, columns))

    async def end(self) -> None:
        """A terminal has no end of its own, so it is sent the key that stands for one."""
        if os.isatty(self._fd):
            await self.write(b"\x04")
        else:
            self.close()

    def close(self) -> None:
        if self._fd >= 0:
            os.close(self._fd)
            self._fd = -1

    async def _wait(self, watch: Callable[..., None], forget: Callable[[int], object]) -> None:
        ready = asyncio.Event()
        watch(self._fd, ready.set)
        try:
            await ready.wait()
        finally:
            forget(self._fd)


@dataclass(frozen=True)
class Execution:
    stdin: Channel
    stdout: Channel
    stderr: Channel | None
    process: asyncio.subprocess.Process


async def run_in_task(
    data_dir: Path, run: str, argv: Sequence[str], timeout_ns: int, max_output_bytes: int = 4096
) -> Outcome:
    """Raises CannotEnter."""
    output, code = b"", None
    with suppress(TimeoutError):
        async with (
            asyncio.timeout(timeout_ns / SECOND),
            executing(data_dir, run, argv) as execution,
        ):
            execution.stdin.close()
            while data := await execution.stdout.read():
                output = (output + data)[-max_output_bytes:]
            code = await execution.process.wait()
    return Outcome(code, output.decode(errors="replace"))


@asynccontextmanager
async def executing(
    data_dir: Path, run: str, argv: Sequence[str], wiring: Wiring = "merged"
) -> AsyncIterator[Execution]:
    """Raises CannotEnter."""
    if not argv or not argv[0]:
        raise CannotEnter("the command is empty")
    async with AsyncExitStack() as ours:
        try:
            execution, control = await _begin(data_dir / "keeper", run, argv, wiring, ours)
            verdict = await asyncio.get_running_loop().sock_recv(control, _CHUNK_BYTES)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise CannotEnter(f"cannot start the command: {cause}") from None
        if verdict != b"\n":
            raise CannotEnter(verdict.decode().strip() or "the node cannot enter the task")
        yield execution


async def _begin(
    folder: Path, run: str, argv: Sequence[str], wiring: Wiring, ours: AsyncExitStack
) -> tuple[Execution, socket.socket]:
    if any("\0" in word for word in argv):  # uvloop would cut the word short.
        raise ValueError("it holds a null character")
    with ExitStack() as theirs:

        def divide(our_end: int, their_end: int) -> tuple[Channel, int]:
            theirs.callback(os.close, their_end)
            channel = Channel(our_end)
            ours.callback(channel.close)
            return channel, their_end

        if wiring == "terminal":
            master, slave = os.openpty()
            stdin = divide(master, slave)
            stdout = stderr = divide(os.dup(master), os.dup(slave))
            stdin[0].resize(*_FIRST_SIZE)
        else:
            stdin = divide(*reversed(os.pipe()))
            stdout = divide(*os.pipe())
            stderr = divide(*os.pipe()) if wiring == "apart" else stdout
        control, their_control = socket.socketpair()
        ours.enter_context(control).setblocking(False)
        theirs.enter_context(their_control)
        process = await asyncio.create_subprocess_exec(
            *keeper_program("task_exec"),
            *(str(folder), run, str(their_control.fileno()), *argv),
            env=python_environment(),
            stdin=stdin[1],
            stdout=stdout[1],
            stderr=stderr[1],
            pass_fds=[their_control.fileno()],
            start_new_session=True,
        )
    ours.push_async_callback(_close, control, process)
    return Execution(
        stdin[0], stdout[0], stderr[0] if wiring == "apart" else None, process
    ), control


async def _close(control: socket.socket, process: asyncio.subprocess.Process) -> None:
    control.close()
    with suppress(TimeoutError):
        async with asyncio.timeout(_EXIT_WAIT_S):
            await process.wait()
