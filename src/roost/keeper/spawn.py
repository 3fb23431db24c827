"""Starts a process that waits at a gate until the keeper has written down who it is.

If the keeper dies before it opens the gate, the process exits without having run the program. So
no crash leaves a task running that the next keeper does not know of.
"""

import errno
import os
import resource
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from roost.keeper import namespaces
from roost.keeper.container import Container
from roost.keeper.processes import RUN_VARIABLE, run_mark
from roost.keeper.wire import Start

_KEPT_FD = 3
_INHERITED_FILE_LIMITS = resource.getrlimit(resource.RLIMIT_NOFILE)


class StepFailed(Exception):
    def __init__(self, number: int, sentence: str) -> None:
        super().__init__(sentence)
        self.errno = number


def raise_file_limit() -> None:
    """The keeper needs four descriptors a run. Tasks get the limit that it was started with."""
    _, hard = _INHERITED_FILE_LIMITS
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def restore_file_limit() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, _INHERITED_FILE_LIMITS)


def reset_signals() -> None:
    """Undoes what the keeper inherited, such as nohup's SIGHUP, so that no task inherits it."""
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)
    # A handler, unlike SIG_IGN, ends with exec.
    for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGCHLD):
        signal.signal(number, lambda *_: None)


class GatedProcess:
    """`gate` becomes readable once the program runs, or cannot."""

    def __init__(self, start: Start, container: Container | None, stdout: str, stderr: str) -> None:
        self.gate, inner = socket.socketpair()
        with inner:
            self.pid = os.fork()
            if self.pid == 0:
                _become(start, container, stdout, stderr, inner.fileno())

    def open_gate(self) -> None:
        self.gate.send(b"!")

    def failure(self) -> tuple[int, str] | None:
        """The errno and a sentence, if the program could not be run."""
        try:
            number, _, text = self.gate.recv(8192).decode(errors="replace").partition(" ")
        except ConnectionResetError:
            return errno.EINTR, "the process was killed before it could run the program"
        return (int(number), text) if number else None


def leave_keeper(kept: int) -> int:
    """In a fork: lets go of the keeper's session and descriptors. Returns `kept`'s new number."""
    signal.set_wakeup_fd(-1)
    os.setsid()
    if kept != _KEPT_FD:
        os.dup2(kept, _KEPT_FD, inheritable=False)
    os.closerange(_KEPT_FD + 1, _INHERITED_FILE_LIMITS[1])
    return _KEPT_FD


def enter_surroundings(start: Start) -> None:
    """Gives the calling process the run's network, files and working folder."""
    if start.netns:
        with step(f"join the network namespace {start.netns}"):
            namespaces.join_network(start.netns)
    if start.files:
        with step("make a mount namespace"):
            namespaces.separate_mounts()
        for path, source in start.files.items():
            with step(f"mount {source} on {path}"):
                namespaces.bind(source, path)
    with step(f"enter the folder {start.work_dir}"):
        os.chdir(start.work_dir)


def become_user(start: Start) -> None:
    if start.uid is not None and start.gids:
        with step(f"become user {start.uid}"):
            os.setgroups(start.gids)
            os.setgid(start.gids[0])
            os.setuid(start.uid)


@contextmanager
def step(purpose: str) -> Iterator[None]:
    """Raises StepFailed."""
    try:
        yield
    except (OSError, ValueError) as error:
        number = getattr(error, "errno", None) or errno.EINVAL
        cause = getattr(error, "strerror", None) or error
        raise StepFailed(number, f"cannot {purpose}: {cause}") from None


def _become(
    start: Start, container: Container | None, stdout: str, stderr: str, gate: int
) -> NoReturn:
    try:
        with step("set up the process"):
            gate = leave_keeper(gate)
            if not os.read(gate, 1):
                os._exit(127)
            for target, path in enumerate((os.devnull, stdout, stderr)):
                os.dup2(os.open(path, os.O_RDWR), target)
            restore_file_limit()
        enter_surroundings(start)
        env = start.env | {RUN_VARIABLE: run_mark(start.run, os.getpid())}
        if container and start.container:
            with step("start the container"):
                container.start(start, start.container, env)
            os._exit(0)
        become_user(start)
        with step(f"run {start.program}"):
            os.execve(start.program, start.argv, env)
    except StepFailed as failure:
        os.write(gate, f"{failure.errno} {failure}".encode(errors="replace"))
    finally:
        os._exit(127)
