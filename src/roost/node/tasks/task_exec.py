"""Runs a command inside a running task: with its environment, user, folder and confinement.

The command runs until it exits, the task ends or the caller leaves, and then nothing that it
started is left. See `roost.keeper.task_exec`. A command that cannot be started says so on its
stderr, and exits with a status other than 0.
"""

import asyncio
import errno
import json
import os
import socket
import stat
import termios
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from roost.keeper.wire import EXEC_SOCKET_NAME
from roost.model.record import SECOND
from roost.node.unix_sockets import short_address

Wiring = Literal["apart", "merged", "terminal"]
"""Where stdout and stderr go: to a pipe each, to one pipe, or with stdin to a terminal."""
Changes = Mapping[str, object]
"""To a container's process, in the runtime's terms."""

_CHUNK_BYTES = 64 * 1024
_FIRST_SIZE = (24, 80)
_EXIT_WAIT_S = 5
_KEEPER_WAITS_S = (0.02, 0.05, 0.1, 0.3, 0.5, 1)
_KILLED = 137


class CannotEnter(Exception):
    """Its text is a sentence. No command was run."""


class Command(NamedTuple):
    argv: Sequence[str]
    changes: Changes | None = None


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
                if error.errno not in (errno.EIO, errno.ECONNRESET):  # How a terminal may end.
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
        if self._fd < 0:
            return
        if os.isatty(self._fd):
            await self.write(b"\x04")
        elif stat.S_ISSOCK(os.fstat(self._fd).st_mode):
            with suppress(OSError), socket.socket(fileno=os.dup(self._fd)) as line:
                line.shutdown(socket.SHUT_WR)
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
    ending: asyncio.Task[int]

    async def wait(self) -> int:
        """The exit code, once all that the command started is gone."""
        return await asyncio.shield(self.ending)


async def run_in_task(
    data_dir: Path,
    run: str,
    argv: Sequence[str],
    timeout_ns: int,
    max_output_bytes: int = 4096,
    changes: Changes | None = None,
) -> Outcome:
    """Raises CannotEnter."""
    output, code = b"", None
    with suppress(TimeoutError):
        async with (
            asyncio.timeout(timeout_ns / SECOND),
            executing(data_dir, run, argv, changes=changes) as execution,
        ):
            execution.stdin.close()
            while data := await execution.stdout.read():
                output = (output + data)[-max_output_bytes:]
            code = await execution.wait()
    return Outcome(code, output.decode(errors="replace"))


@asynccontextmanager
async def executing(
    data_dir: Path,
    run: str,
    argv: Sequence[str],
    wiring: Wiring = "merged",
    changes: Changes | None = None,
) -> AsyncIterator[Execution]:
    """Raises CannotEnter."""
    if not argv or not argv[0]:
        raise CannotEnter("the command is empty")
    command = Command(argv, changes)
    async with AsyncExitStack() as ours:
        try:
            execution = await _begin(data_dir / "keeper", run, command, wiring, ours)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise CannotEnter(f"cannot start the command: {cause}") from None
        yield execution


async def _begin(
    folder: Path, run: str, command: Command, wiring: Wiring, ours: AsyncExitStack
) -> Execution:
    if any("\0" in word for word in command.argv):
        raise ValueError("it holds a null character")
    control = ours.enter_context(socket.socket(socket.AF_UNIX))
    control.setblocking(False)
    await _connect(control, folder / EXEC_SOCKET_NAME)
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
        socket.send_fds(control, [b"!"], [stdin[1], stdout[1], stderr[1]])
    loop = asyncio.get_running_loop()
    asked = [run, list(command.argv), *filter(None, [command.changes])]
    await loop.sock_sendall(control, json.dumps(asked).encode() + b"\n")
    if (first := await loop.sock_recv(control, 1)) != b"\n":
        reason = first + await loop.sock_recv(control, _CHUNK_BYTES)
        raise CannotEnter(reason.decode().strip() or "the node cannot enter the task")
    ending = asyncio.create_task(_exit_code(control))
    ours.push_async_callback(_close, control, ending)
    return Execution(stdin[0], stdout[0], stderr[0] if wiring == "apart" else None, ending)


async def _connect(control: socket.socket, path: Path) -> None:
    """A keeper that is being replaced must not fail a health check."""
    with short_address(path) as address:
        for wait_s in _KEEPER_WAITS_S:
            with suppress(ConnectionRefusedError, FileNotFoundError, BlockingIOError):
                return control.connect(address)
            await asyncio.sleep(wait_s)
        return control.connect(address)


async def _exit_code(control: socket.socket) -> int:
    try:
        return int(await asyncio.get_running_loop().sock_recv(control, _CHUNK_BYTES))
    except (OSError, ValueError):
        return _KILLED


async def _close(control: socket.socket, ending: asyncio.Task[int]) -> None:
    with suppress(OSError):
        control.shutdown(socket.SHUT_WR)
    with suppress(TimeoutError):
        async with asyncio.timeout(_EXIT_WAIT_S):
            await ending
