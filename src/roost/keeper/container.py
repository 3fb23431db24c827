"""Starts a run as a container, through an OCI runtime. No process of the runtime's stays.

The run's first process is only a *starter*. It has the runtime create and start the container,
writes down which process is the task's, and exits. That process then falls to the keeper, and is
the run's main process from there on.

Process 1 of a namespace is deaf to signals that it does not handle. Images are written for that
place; for other tasks it goes to an init that only sleeps, and whose orphans the kernel reaps. So
the keeper learns the task's exact wait status, and the container needs no program of ours.

Everything about a container is in its bundle folder and its cgroup. Its mounts exist in its own
namespace alone, and go with its last process.
"""

import errno
import json
import os
import signal
import socket
from contextlib import nullcontext, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from roost import syscalls
from roost.keeper import namespaces
from roost.keeper.cgroups import Cgroup, making_cgroup
from roost.keeper.mounts import mount_in
from roost.keeper.processes import read_process
from roost.keeper.wire import INIT_ARGV, Mount, Start

_ID = "task"  # Each container has a state folder of its own.
_SILENT = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in range(3)]


_HANDOVER_S = 10


class Container:
    def __init__(self, bundle: Path, cgroup: str) -> None:
        self.cgroup = Cgroup(cgroup)
        self._bundle = bundle

    def start(self, start: Start, spec: dict[str, Any], env: dict[str, str]) -> None:
        """Called in the starter. `env` is for the runtime and the init. Raises OSError."""
        syscalls.adopt_orphans()  # A task that exits at once then waits for the keeper to reap.
        self._bundle.mkdir(0o700)
        (self._bundle / "rootfs").mkdir()
        (self._bundle / "rootfs").chmod(0o755)
        spec["linux"]["cgroupsPath"] = self.cgroup.path
        init = None
        for namespace in spec["linux"]["namespaces"]:
            if namespace["type"] == "pid" and start.init:
                init = _spawn_init(start.init, env)
                namespace["path"] = f"/proc/{init}/ns/pid"
        (self._bundle / "config.json").write_text(json.dumps(spec))
        pid_file = self._bundle / "pid"
        options = [f"--bundle={self._bundle}", f"--pid-file={pid_file}"]
        if console := Console(self._short_path / "console") if start.relay else None:
            options.append(f"--console-socket={console.address}")
        if start.holds_stdin:
            os.dup2(os.open(f"/proc/self/fd/{os.pipe()[0]}", os.O_RDWR), 0)
        with namespaces.mounts_set_apart() if start.mounts else nullcontext():
            for mount in start.mounts or ():
                mount_in(self._bundle, Mount(*mount))
            with making_cgroup():
                self._call(start, env, "create", *options)
        if console:
            (self._bundle / "relay").write_text(str(console.spawn_relay(start.relay, env)))
        if init:
            self.cgroup.add(init)
        self._call(start, env, "start")
        if main := read_process(int(pid_file.read_text())):
            (self._bundle / "main").write_text(f"{main.pid} {main.start_ticks}")

    def exec_argv(self, start: Start, process_file: str, pid_file: Path | None) -> list[str]:
        """Runs the OCI process that the file describes. Without `pid_file`, it also waits."""
        detach = ["--detach", f"--pid-file={pid_file}"] if pid_file else []
        state = f"--root={self._bundle}/state"
        return [*start.argv, state, "exec", f"--process={process_file}", *detach, _ID]

    def main_process(self) -> tuple[int, int] | None:
        """Its pid and start ticks, if the starter got that far."""
        try:
            pid, start_ticks = (self._bundle / "main").read_text().split()
        except (OSError, ValueError):
            return None
        return int(pid), int(start_ticks)

    def relay(self) -> int | None:
        try:
            return int((self._bundle / "relay").read_text())
        except (OSError, ValueError):
            return None

    @cached_property
    def _short_path(self) -> Path:
        """The bundle's own may be too long for a socket, or hold a colon, which crun misreads."""
        return Path(f"/proc/{os.getpid()}/fd/{os.open(self._bundle, os.O_PATH)}")

    def _call(self, start: Start, env: dict[str, str], *command: str) -> None:
        log = self._short_path / "log"
        options = [f"--root={self._bundle}/state", f"--log={log}", "--log-format=json"]
        pid = os.posix_spawn(start.program, [*start.argv, *options, *command, _ID], env)
        if code := os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]):
            cause = f"{start.program} exited with status {code}"
            with suppress(OSError, ValueError, LookupError):
                cause = json.loads(log.read_text().splitlines()[-1])["msg"]
            raise OSError(errno.EINVAL, cause)


def _spawn_init(sleep: str, env: dict[str, str]) -> int:
    # Inherited, this makes the kernel reap the init's children.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with namespaces.children_in_new_pid_namespace():
        pid = os.posix_spawn(sleep, INIT_ARGV, env, file_actions=_SILENT)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    return pid


class Console:
    """The socket on which the runtime hands over its end of the terminal."""

    def __init__(self, address: Path) -> None:
        self.address = str(address)
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(self.address)
        self._listener.listen()
        self._listener.settimeout(_HANDOVER_S)

    def spawn_relay(self, cat: str, env: dict[str, str]) -> int:
        """It exits by itself once the container's processes are gone, and all is copied."""
        with self._listener, self._listener.accept()[0] as connection:
            terminal = socket.recv_fds(connection, 4096, 1)[1][0]
        os.set_inheritable(terminal, False)
        streams = [
            (os.POSIX_SPAWN_DUP2, terminal, 0),
            (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0),  # A terminal ends with an error.
        ]
        return os.posix_spawn(cat, ["cat"], env, file_actions=streams)
