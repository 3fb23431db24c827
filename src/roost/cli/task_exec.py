"""Joins this process's stdin, stdout and stderr to a command in a task, over a WebSocket."""

import asyncio
import base64
import os
import select
import signal
import termios
import threading
import tty
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext, suppress
from typing import Any
from urllib.parse import urlsplit

import aiohttp

from roost.cli.cluster import find_cluster, is_loopback, tls_server_name
from roost.cli.command import Failure
from roost.cli.connection import trust
from roost.cli.known_servers import known_servers
from roost.cli.output import printable

_CHUNK_BYTES = 2**15
_HANDSHAKE_S = 30
_STREAMS = {"stdout": 1, "stderr": 2}
_Frames = asyncio.Queue[dict[str, Any] | None]  # None hangs up.


class EscapeKeys:
    """As in ssh: at the start of a line, `~.` hangs up and `~~` is one tilde."""

    def __init__(self) -> None:
        self._at_line_start, self._holds_tilde = True, False

    def filter(self, typed: bytes) -> bytes | None:
        """What to pass on, or None to hang up."""
        passed = b""
        for key in (bytes([each]) for each in typed):
            if self._holds_tilde:
                if key == b".":
                    return None
                passed += key if key == b"~" else b"~" + key
                self._holds_tilde = False
            elif self._at_line_start and key == b"~":
                self._holds_tilde = True
            else:
                passed += key
            self._at_line_start = key in b"\r\n"
        return passed


def run_remotely(path: str, query: Mapping[str, str], terminal: bool, stdin: bool) -> int:
    """Returns the command's exit code."""
    try:
        return asyncio.run(_connect(path, query, terminal, stdin))
    except (aiohttp.ClientError, TimeoutError) as error:
        raise Failure(f"lost the server ({printable(str(error)) or 'no answer'})") from None
    except asyncio.CancelledError:
        raise Failure("hung up, which ends the command") from None


async def _connect(path: str, query: Mapping[str, str], terminal: bool, stdin: bool) -> int:
    cluster = find_cluster()
    address = known_servers(cluster.address).addresses[0]  # Which has just found the allocation.
    uses_tls = address.startswith("https:")
    async with (
        aiohttp.ClientSession(
            headers={"X-Nomad-Token": cluster.token},
            timeout=aiohttp.ClientTimeout(total=_HANDSHAKE_S),
            trust_env=not is_loopback(urlsplit(address).hostname or ""),
            raise_for_status=_check_answer,
        ) as http,
        http.ws_connect(
            address + path,
            params=query,
            ssl=trust() if uses_tls else True,
            server_hostname=tls_server_name() if uses_tls else None,
            timeout=aiohttp.ClientWSTimeout(ws_close=1),
        ) as socket,
    ):
        loop, frames = asyncio.get_running_loop(), _Frames(maxsize=1)
        receiving = asyncio.create_task(_receive(socket))
        sending = asyncio.create_task(_send(socket, frames, receiving))
        resizing = asyncio.create_task(_follow_size(socket)) if terminal else None
        loop.add_signal_handler(signal.SIGTERM, receiving.cancel)  # So that raw mode is undone.
        with _raw_mode() if terminal else nullcontext():
            if stdin:
                # A thread, since the loop cannot wait on a plain file. It may never return.
                reader = threading.Thread(target=_read_stdin, args=(loop, frames, terminal))
                reader.daemon = True
                reader.start()
            else:
                frames.put_nowait({"stdin": {"close": True}})
            try:
                return await receiving
            finally:
                for work in filter(None, (sending, resizing)):
                    work.cancel()


async def _check_answer(answer: aiohttp.ClientResponse) -> None:
    if not answer.ok:
        text = await answer.text(errors="replace")
        raise Failure(printable(text.strip()) or f"the server answered {answer.status}")


@contextmanager
def _raw_mode() -> Iterator[None]:
    before = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSADRAIN)
    try:
        yield
    finally:
        with suppress(termios.error):
            termios.tcsetattr(0, termios.TCSADRAIN, before)


def _read_stdin(loop: asyncio.AbstractEventLoop, frames: _Frames, terminal: bool) -> None:
    def put(frame: dict[str, Any] | None) -> None:
        asyncio.run_coroutine_threadsafe(frames.put(frame), loop).result()

    keys = EscapeKeys()
    with suppress(RuntimeError, CancelledError):  # The command has ended.
        with suppress(OSError):
            while select.select([0], [], []) and (data := os.read(0, _CHUNK_BYTES)):
                passed = keys.filter(data) if terminal else data
                put(
                    None
                    if passed is None
                    else {"stdin": {"data": base64.b64encode(passed).decode()}}
                )
        put({"stdin": {"close": True}})


async def _send(
    socket: aiohttp.ClientWebSocketResponse, frames: _Frames, receiving: asyncio.Task[int]
) -> None:
    with suppress(ConnectionError):
        while frame := await frames.get():
            await socket.send_json(frame)
        receiving.cancel()


async def _follow_size(socket: aiohttp.ClientWebSocketResponse) -> None:
    resized = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGWINCH, resized.set)
    with suppress(OSError):
        while True:
            resized.clear()
            width, height = os.get_terminal_size(0)
            await socket.send_json({"tty_size": {"height": height, "width": width}})
            await resized.wait()


async def _receive(socket: aiohttp.ClientWebSocketResponse) -> int:
    while (message := await socket.receive()).type is aiohttp.WSMsgType.TEXT:
        frame = message.json()
        if frame.get("exited"):
            return int(frame["result"]["exit_code"])
        for name, fd in _STREAMS.items():
            if data := frame.get(name, {}).get("data"):
                await asyncio.to_thread(_write_all, fd, base64.b64decode(data))
    raise Failure(printable(message.extra or "lost the server, which ends the command"))


def _write_all(fd: int, data: bytes) -> None:
    while data:
        select.select([], [fd], [])
        data = data[os.write(fd, data) :]
