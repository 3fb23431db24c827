"""Joins a program to the socket of a server's call. Nothing is queued in either direction."""

import asyncio
import os
import socket
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from typing import Any, TypeVar

import aiohttp
import msgspec

from roost import syscalls
from roost.host.child_environment import child_environment
from roost.host.children import child_process
from roost.host.programs import program
from roost.model.messages import Answer, Chunk, Failure, Feed
from roost.node.link.contact import Socket
from roost.node.tasks.folders import opened_folder

T = TypeVar("T")

_CHUNK_BYTES = 2**18
_MOST_OUTPUT_BYTES = 2**16
_FEED: msgspec.msgpack.Decoder[Feed] = msgspec.msgpack.Decoder(Feed)


class CannotTransfer(Exception):
    """Another try may succeed."""

    status = HTTPStatus.SERVICE_UNAVAILABLE

    @property
    def failure(self) -> Failure:
        return Failure(self.status, str(self))


class Hopeless(CannotTransfer):
    status = HTTPStatus.BAD_REQUEST


async def say(call: Socket, answer: Answer) -> None:
    await call.send_bytes(msgspec.msgpack.encode(answer))


async def hear(call: Socket) -> Feed:
    frame = await call.receive()
    if frame.type is not aiohttp.WSMsgType.BINARY:
        raise ConnectionResetError("the server has hung up")
    return _FEED.decode(frame.data)


async def until_hung_up(call: Socket) -> None:
    """To hang up first could lose what the server has yet to read."""
    with suppress(ConnectionError):
        while True:
            await hear(call)


async def then_wait(work: Awaitable[object]) -> Any:
    """For `run_until`: only an error of this work ends the rest."""
    await work
    await asyncio.Event().wait()


async def pour_out(line: socket.socket, call: Socket) -> bool:
    """Until the program closes its end. Returns whether it had anything to say."""
    loop, has_spoken = asyncio.get_running_loop(), False
    while True:
        try:
            data = await loop.sock_recv(line, _CHUNK_BYTES)
        except ConnectionError:
            data = b""
        if not data:
            return has_spoken
        has_spoken = True
        await say(call, Chunk(data))
        await asyncio.sleep(0)  # Neither of those need have waited, and heartbeats must go out.


async def pour_in(call: Socket, line: socket.socket, first: Feed | None = None) -> None:
    """Until the sender has finished. What a program that has ended cannot take is dropped."""
    loop, piece = asyncio.get_running_loop(), first or await hear(call)
    while isinstance(piece, Chunk):
        with suppress(ConnectionError):
            await loop.sock_sendall(line, piece.data)
        await asyncio.sleep(0)
        piece = await hear(call)
    with suppress(OSError):
        line.shutdown(socket.SHUT_WR)


def line_pair() -> tuple[socket.socket, socket.socket]:
    """Our end, and a program's."""
    ours, theirs = socket.socketpair()
    ours.setblocking(False)
    for each in (ours, theirs):
        each.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _CHUNK_BYTES)
    return ours, theirs


class Child:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process

    async def outcome(self) -> tuple[int, list[str]]:
        """Its exit status, and the first lines of its complaints."""
        kept = b""
        while self._process.stderr and (more := await self._process.stderr.read(2**16)):
            kept = (kept + more)[:_MOST_OUTPUT_BYTES]
        lines = kept.decode(errors="backslashreplace").splitlines()
        return await self._process.wait(), lines[: -1 if len(kept) == _MOST_OUTPUT_BYTES else None]


@asynccontextmanager
async def child(
    argv: Sequence[str],
    line: socket.socket | None = None,
    inherits: Sequence[int] = (),
    env: Mapping[str, str] = {},
) -> AsyncIterator[Child]:
    """It is killed when the block ends. Without a `line`, its output joins its complaints."""
    if (path := program(argv[0])) is None:
        raise Hopeless(f"{argv[0]} is not installed")
    words = (path, *argv[1:]) if line else ("/bin/sh", "-c", 'exec "$@" >&2', "sh", path, *argv[1:])
    ends = line.fileno() if line else asyncio.subprocess.DEVNULL
    env = {**child_environment(), "LC_ALL": "C", **env}
    async with child_process(
        *words, stdin=ends, stdout=ends, stderr=asyncio.subprocess.PIPE, pass_fds=inherits, env=env
    ) as process:
        if line:
            line.close()
        yield Child(process)


async def in_thread(work: Callable[[threading.Event], T]) -> T:
    """If the caller is cancelled, the event is set and the work is waited for."""
    stop = threading.Event()
    running = asyncio.ensure_future(asyncio.to_thread(work, stop))
    try:
        return await asyncio.shield(running)
    finally:
        stop.set()
        await asyncio.wait([running])


async def sync(folder: os.PathLike[str]) -> None:
    """One call for the whole file system is far quicker than one for each file."""

    def flush() -> None:
        with opened_folder(os.fspath(folder)) as opened:
            syscalls.syncfs(opened)

    await asyncio.to_thread(flush)
