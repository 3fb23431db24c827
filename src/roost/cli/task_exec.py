"""Joins this process's stdin, stdout and stderr to a command in a task, over a WebSocket."""

import json
import os
import select
import signal
import sys
from binascii import a2b_base64, b2a_base64
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import NamedTuple, NoReturn

from roost.cli.client import Client
from roost.cli.command import Failure
from roost.cli.output import printable
from roost.cli.websocket import Closed, WebSocket, handshake_headers

_CHUNK_BYTES = 2**15
_END_OF_INPUT = json.dumps({"stdin": {"close": True}})


class Ends(NamedTuple):
    """The descriptors here that stand for the command's streams."""

    stdin: int | None = None
    stdout: int = 1
    stderr: int = 2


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


def run_interactively(
    client: Client, path: str, query: Mapping[str, str], tty: bool | None, stdin: bool
) -> int:
    """As the flags --tty and --stdin ask. Returns the command's exit code."""
    if tty and not (stdin and os.isatty(0)):
        raise Failure("--tty needs stdin to be a terminal, and to be passed on")
    terminal = stdin and os.isatty(0) and os.isatty(1) if tty is None else tty
    signal.signal(signal.SIGTERM, _hang_up)  # So that raw mode is undone.
    ends = Ends(0 if stdin and sys.stdin else None)
    return run_remotely(client, path, {**query, "tty": str(terminal)}, ends, terminal)


def run_remotely(
    client: Client, path: str, query: Mapping[str, str], ends: Ends, terminal: bool = False
) -> int:
    """Returns the command's exit code."""
    with ExitStack() as stack:
        connection = stack.enter_context(
            closing(client.upgrade(path, handshake_headers(), **query))
        )
        socket = WebSocket(connection.socket, connection.unread)
        inputs = [] if ends.stdin is None else [ends.stdin]
        if terminal:
            stack.enter_context(_raw_mode())
            inputs.append(_resizes())
            _send_size(socket)
        if ends.stdin is None:
            socket.send(_END_OF_INPUT)
        try:
            return _relay(socket, ends, inputs, EscapeKeys() if terminal else None)
        except Closed as closed:
            reason = str(closed) or "lost the server, which ends the command"
            raise Failure(printable(reason)) from None


def _relay(socket: WebSocket, ends: Ends, inputs: list[int], keys: EscapeKeys | None) -> int:
    """Stdin is read only as fast as the server takes it."""
    line = socket.socket.fileno()
    while True:
        for frame in map(json.loads, socket.receive()):
            if frame.get("exited"):
                return int(frame["result"]["exit_code"])
            if error := frame.get("error"):
                raise Failure(printable(error))
            for name, fd in (("stdout", ends.stdout), ("stderr", ends.stderr)):
                _write_all(fd, a2b_base64(frame.get(name, {}).get("data") or ""))
        to_read, to_write = ([line], [line]) if socket.unsent else ([line, *inputs], [])
        readable, writable, _ = select.select(to_read, to_write, [])
        if writable:
            socket.flush()
        for fd in set(readable) - {line}:
            if fd != ends.stdin:
                os.read(fd, _CHUNK_BYTES)
                _send_size(socket)
            elif not _pass_stdin(socket, fd, keys):
                inputs.remove(fd)


def _pass_stdin(socket: WebSocket, fd: int, keys: EscapeKeys | None) -> bool:
    """Returns whether there may be more."""
    try:
        data = os.read(fd, _CHUNK_BYTES)
    except OSError:
        data = b""
    if not data:
        socket.send(_END_OF_INPUT)
        return False
    if (passed := keys.filter(data) if keys else data) is None:
        _hang_up()
    socket.send(json.dumps({"stdin": {"data": b2a_base64(passed, newline=False).decode()}}))
    return True


def _hang_up(*_: object) -> NoReturn:
    raise Failure("hung up, which ends the command")


@contextmanager
def _raw_mode() -> Iterator[None]:
    import termios
    import tty

    before = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSADRAIN)
    try:
        yield
    finally:
        with suppress(termios.error):
            termios.tcsetattr(0, termios.TCSADRAIN, before)


def _resizes() -> int:
    """A descriptor that becomes readable when the terminal changes its size."""
    reader, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    signal.signal(signal.SIGWINCH, lambda *_: None)
    return reader


def _send_size(socket: WebSocket) -> None:
    with suppress(OSError):
        width, height = os.get_terminal_size(0)
        socket.send(json.dumps({"tty_size": {"height": height, "width": width}}))


def _write_all(fd: int, data: bytes) -> None:
    while data:
        select.select([], [fd], [])
        data = data[os.write(fd, data) :]
