"""Joins a command in a task to the socket of the server's call. It dies when that socket does.

Nothing is queued in either direction. So input that the command does not read holds up the socket,
and the news of a hang-up with it. The node therefore writes each second, which then fails.
"""

import asyncio
import os
import socket as sockets
from contextlib import closing, suppress
from pathlib import Path
from typing import Literal

import aiohttp
import msgspec

from roost.host.lifetime import run_until
from roost.model.messages import Accepted, Answer, Exited, Failure, Input, Output
from roost.node.link.contact import Socket
from roost.node.tasks.task_exec import CannotEnter, Channel, Command, Execution, executing

_PULSE_S, _CONNECT_S = 1, 5


async def serve_exec(
    socket: Socket, data_dir: Path, run: str, command: Command, terminal: bool
) -> None:
    wiring: Literal["terminal", "apart"] = "terminal" if terminal else "apart"
    try:
        async with executing(data_dir, run, command.argv, wiring, command.changes) as execution:
            await _send(socket, Accepted())
            await run_until(_take_input(socket, execution), _report(socket, execution))
    except CannotEnter as error:
        await _send(socket, Failure(400, str(error)))


async def serve_connection(socket: Socket, way: tuple[sockets.socket, tuple[str, int]]) -> None:
    """`way` is a socket that is yet to connect, and where to."""
    line, place = way
    with line:
        line.setblocking(False)
        try:
            async with asyncio.timeout(_CONNECT_S):
                await asyncio.get_running_loop().sock_connect(line, place)
        except OSError:
            await _send(socket, Failure(400, f"nothing answers on port {place[1]} of the replica"))
            return
        ends = Channel(os.dup(line.fileno())), Channel(os.dup(line.fileno()))
    with closing(ends[0]), closing(ends[1]):
        await _send(socket, Accepted())
        connection = Execution(*ends, None, asyncio.create_task(asyncio.sleep(0, 0)))
        await run_until(_take_input(socket, connection), _report(socket, connection))


async def _take_input(socket: Socket, execution: Execution) -> None:
    async for frame in socket:
        if frame.type is not aiohttp.WSMsgType.BINARY:
            return
        given = msgspec.msgpack.decode(frame.data, type=Input)
        if given.size:
            execution.stdin.resize(*given.size)
        await execution.stdin.write(given.data)
        if given.end:
            await execution.stdin.end()


async def _report(socket: Socket, execution: Execution) -> None:
    """Never returns: the server hangs up, once it has passed everything on."""

    async def copy(stream: Literal["stdout", "stderr"], channel: Channel | None) -> None:
        with suppress(ConnectionError, aiohttp.ClientError):
            while channel and (data := await channel.read()):
                await _send(socket, Output(stream, data))

    async def finish() -> None:
        await asyncio.gather(copy("stdout", execution.stdout), copy("stderr", execution.stderr))
        await _send(socket, Exited(await execution.wait()))
        await asyncio.Event().wait()

    async def pulse() -> None:
        while True:
            await asyncio.sleep(_PULSE_S)
            await _send(socket, Output("stdout", b""))

    await run_until(finish(), pulse())


async def _send(socket: Socket, answer: Answer) -> None:
    await socket.send_bytes(msgspec.msgpack.encode(answer))
