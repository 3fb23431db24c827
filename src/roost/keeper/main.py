"""The keeper's life: `main(FOLDER)` returns to its caller once a keeper listens there.

It serves one agent at a time, the newest. It exits when it has neither runs nor an agent. If its
folder is deleted, nobody could ever stop its runs again, so it kills them and exits.
"""

import fcntl
import os
import signal
import socket
import sys
from collections import deque
from contextlib import suppress
from pathlib import Path

from roost import __version__
from roost.keeper import wire
from roost.keeper.poller import Poller
from roost.keeper.records import NewerFormat, Records
from roost.keeper.runs import Runs
from roost.keeper.spawn import raise_file_limit, reset_signals, restore_file_limit
from roost.syscalls import adopt_orphans

_READ_BYTES = 32 * 1024


_FOLDER_CHECK_NS = 2 * 10**9
_FIRST_AGENT_WAIT_NS = 10 * 10**9


class Connection:
    def __init__(self, peer: socket.socket, poller: Poller) -> None:
        peer.setblocking(False)
        self.closed = False
        self.received: deque[wire.Message] = deque()
        self._peer, self._poller = peer, poller
        self._unread = bytearray()
        self._unsent = bytearray()
        self._told: dict[str, str] = {}
        poller.watch(peer.fileno(), self._read)

    def send(self, message: wire.Message) -> None:
        self._unsent += wire.encode(message)

    def tell(self, statuses: list[wire.Status]) -> None:
        """Sends those whose state is news to the agent."""
        for status in statuses:
            if status.state != self._told.get(status.run, "starting"):
                self.send(status)
        self._told = {status.run: status.state for status in statuses}

    def flush(self) -> None:
        if self.closed or not self._unsent:
            return
        try:
            del self._unsent[: self._peer.send(self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self.close()
            return
        self._poller.watch_for_room(self._peer.fileno(), bool(self._unsent))

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self._poller.forget(self._peer.fileno())
            self._peer.close()

    def _read(self) -> None:
        try:
            data = self._peer.recv(_READ_BYTES)
            self._unread += data
            if b"\n" in data:
                *lines, self._unread = self._unread.split(b"\n")
                self.received += (wire.decode(bytes(line)) for line in lines)
        except BlockingIOError:
            return
        except (OSError, ValueError):
            data = b""
        if not data:
            self.close()


class Keeper:
    def __init__(self, folder: Path, lock: int) -> None:
        self._lock = lock
        self._poller = Poller()
        self._runs = Runs(Records(folder / "runs"), self._poller)
        self._agent: Connection | None = None
        self._successor: list[str] = []
        self._listener, self._exec_listener = map(
            _listen, (wire.SOCKET_NAME, wire.EXEC_SOCKET_NAME)
        )
        self._poller.watch(self._listener.fileno(), self._accept)
        self._poller.watch(self._exec_listener.fileno(), self._accept_exec)
        self._signals, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        self._poller.watch(self._signals, self._reap)

    def serve(self) -> None:
        give_up_ns = wire.steady_ns() + _FIRST_AGENT_WAIT_NS
        self._runs.reap()  # Those that exited while this keeper took the place of the last.
        while True:
            self._runs.settle()
            if self._successor and self._runs.all_recorded:
                self._give_way()
            deleted = os.fstat(self._lock).st_nlink == 0
            if deleted:
                self._runs.abandon()
            if self._agent:
                self._agent.tell(self._runs.statuses())
                self._agent.flush()
            now_ns = wire.steady_ns()
            alone = self._agent.closed if self._agent else now_ns > give_up_ns
            if (alone or deleted) and not self._runs.needs_keeper:
                return
            wake_ns = self._runs.next_wake_ns
            wait_ns = _FOLDER_CHECK_NS if wake_ns is None else wake_ns - now_ns
            self._poller.poll(min(wait_ns, _FOLDER_CHECK_NS))
            while self._agent and self._agent.received:
                self._obey(self._agent.received.popleft())

    def _accept(self) -> None:
        if self._agent:
            self._agent.close()
        self._agent = Connection(self._listener.accept()[0], self._poller)
        statuses = self._runs.statuses()
        self._agent.send(wire.Hello(wire.VERSION, os.getpid(), __version__))
        self._agent.tell(statuses)
        self._agent.send(wire.Listed([status.run for status in statuses]))

    def _accept_exec(self) -> None:
        with suppress(OSError), self._exec_listener.accept()[0] as control:
            self._runs.enter(control)

    def _reap(self) -> None:
        os.read(self._signals, 4096)
        self._runs.reap()

    def _obey(self, message: wire.Message) -> None:
        match message:
            case wire.Start():
                self._runs.start(message)
            case wire.Stop():
                self._runs.stop(message)
            case wire.Limit():
                self._runs.limit(message)
            case wire.Signal():
                self._runs.signal(message)
            case wire.Release():
                self._runs.release(message.run)
            case wire.Become():
                self._successor = message.argv

    def _give_way(self) -> None:
        """Returns only if the successor cannot be executed."""
        argv, self._successor = self._successor, []
        kept = [self._lock, *self._runs.log_pipes]  # A pipe that nobody holds loses its content.
        for descriptor in kept:
            os.set_inheritable(descriptor, True)
        restore_file_limit()
        with suppress(OSError):
            os.execv(argv[0], [*argv, *map(str, kept)])
        raise_file_limit()
        for descriptor in kept:
            os.set_inheritable(descriptor, False)


def _listen(name: str) -> socket.socket:
    """At a relative path, since the folder's own may be too long for a socket's address."""
    listener = socket.socket(socket.AF_UNIX)
    Path(name).unlink(missing_ok=True)
    listener.bind(name)
    listener.listen(socket.SOMAXCONN)
    return listener


def main(folder_name: str, *inherited: str) -> None:
    """Exits with a sentence on stderr if the folder cannot be used."""
    folder = Path(folder_name).absolute()
    reset_signals()
    raise_file_limit()
    if inherited:
        _succeed(folder, *map(int, inherited))
        return
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        os.chdir(folder)
        lock = os.open("lock", os.O_RDWR | os.O_CREAT, 0o600)
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        crash_log = os.open("crash.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        keeper = Keeper(folder, lock)
    except BlockingIOError:
        return
    except (OSError, NewerFormat) as error:
        sys.exit(str(error))
    if os.fork():
        os._exit(0)
    os.setsid()
    os.dup2(crash_log, sys.stderr.fileno())
    adopt_orphans()
    keeper.serve()


def _succeed(folder: Path, lock: int, *pipes: int) -> None:
    """Carries on in the process of a keeper that was told to `Become` this one."""
    os.set_inheritable(lock, False)
    keeper = Keeper(folder, lock)
    for pipe in pipes:
        os.close(pipe)
    keeper.serve()
