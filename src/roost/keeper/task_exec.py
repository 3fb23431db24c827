"""A fork of the keeper that runs one more command inside a run. It needs no time to start.

The command gets what the run was started with, and nothing that the task could have changed since.
In a container the runtime starts it, under the task's own confinement and limits.

The agent connects a control socket, and sends a byte with the command's three streams, then a line
of JSON with the run, the words, and what is to differ in a container's process. It is sent one
line: empty, or why the run cannot be entered.
Once the agent shuts the socket, or the command or the run ends, this process kills all that the
command started, and sends its exit code. So none of that outlives the agent.
"""

import fcntl
import json
import os
import select
import signal
import socket
import termios
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from roost.keeper.container import Container
from roost.keeper.processes import RUN_VARIABLE, ProcessScan, read_process, run_mark, send_signal
from roost.keeper.records import Records, RunRecord
from roost.keeper.spawn import (
    StepFailed,
    become_user,
    enter_surroundings,
    leave_keeper,
    restore_file_limit,
    step,
)
from roost.keeper.wire import Start
from roost.syscalls import adopt_orphans, memfd_create, pidfd_open

_NAME = "exec"
_ROOM_BYTES, _ROOM_INODES = 16 * 2**20, 100
_KILL_PAUSES_S = (0.001, 0.01, 0.01, 0.1, 0.1, 0.5, 1)


def fork_to_serve(control: socket.socket, records: Records) -> int:
    """Returns the new process's pid. Raises OSError."""
    if pid := os.fork():
        return pid
    try:
        own = socket.socket(fileno=leave_keeper(control.detach()))
        restore_file_limit()
        for target, stream in enumerate(socket.recv_fds(own, 1, 3)[1]):
            os.dup2(stream, target)
            os.close(stream)
        run, argv, *changes = json.loads(own.makefile("rb").readline())
        own.sendall(b"%d\n" % _serve(own.fileno(), records, run, argv, dict(*changes)))
    finally:
        os._exit(0)


def _serve(
    control: int, records: Records, run: str, argv: list[str], changes: dict[str, Any]
) -> int:
    try:
        record, start = records.read(run)
        task = _open_main_process(record)
    except ProcessLookupError:
        _refuse(control, "the task is not running")
    except (OSError, ValueError):
        _refuse(control, "the node has no record of how the task was started; restart the task")
    adopt_orphans()
    if start.container and changes:
        _change(start.container["process"], changes)
    container = Container(records.bundle(run), record.cgroup) if record.cgroup else None
    os.write(control, b"\n")
    description = memfd_create("process")
    # A runtime that stayed would wait for whatever the command leaves holding its output. It must
    # stay to relay a terminal; otherwise the command falls to us. That takes a pid file, and a full
    # disk must not fail a health check.
    detached = container is not None and not os.isatty(0) and _has_room(records.bundle(run))
    pid_file = records.bundle(run) / f"exec-{os.getpid()}" if detached else None
    if (child := os.fork()) == 0:
        _become(start, container, argv, description, pid_file)
    _wait_for_any(control, task, pidfd_open(child))
    command = child
    if pid_file:
        with suppress(OSError, ValueError):
            command = int(pid_file.read_text())
            pid_file.unlink()
            _wait_for_any(control, task, pidfd_open(command))
    _kill_all(child, record.start_ticks)
    code = os.waitstatus_to_exitcode(os.waitpid(command, 0)[1])
    return code if code >= 0 else 128 - code


def _change(process: dict[str, Any], changes: dict[str, Any]) -> None:
    process |= changes | {"env": [*process["env"], *changes.get("env", ())]}
    if "user" in changes:  # Root gets what the container may have, and any other user nothing.
        bounding = process["capabilities"].get("bounding", [])
        sets = ("bounding", "effective", "permitted")[: 1 if changes["user"]["uid"] else None]
        process["capabilities"] = dict.fromkeys(sets, bounding)


def _has_room(folder: Path) -> bool:
    with suppress(OSError):
        disk = os.statvfs(folder)
        has_inodes = disk.f_favail > _ROOM_INODES or not disk.f_files
        return has_inodes and disk.f_bavail * disk.f_frsize > _ROOM_BYTES
    return False


def _wait_for_any(*descriptors: int) -> None:
    select.select(descriptors, [], [])


def _refuse(control: int, reason: str) -> NoReturn:
    os.write(control, f"{reason}\n".encode())
    os._exit(1)


def _open_main_process(record: RunRecord) -> int:
    pidfd = pidfd_open(record.status.pid)
    found = read_process(record.status.pid)
    if not found or found.zombie or found.start_ticks != record.start_ticks:
        raise ProcessLookupError
    return pidfd


def _become(
    start: Start,
    container: Container | None,
    argv: list[str],
    description: int,
    pid_file: Path | None,
) -> NoReturn:
    try:
        terminal = os.isatty(0)
        added = {RUN_VARIABLE: run_mark(_NAME, os.getpid())}
        defaults = {"TERM": "xterm"} if terminal else {}
        with step("set up the process"):
            os.setsid()
            if terminal:
                fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        if container and start.container:
            process = start.container["process"]
            env = defaults | dict(each.split("=", 1) for each in process["env"]) | added
            process |= {"args": argv, "env": [*map("=".join, env.items())], "terminal": terminal}
            if terminal:  # The runtime passes the size on only after it has started the command.
                height, width = termios.tcgetwinsize(0)
                process["consoleSize"] = {"height": height, "width": width}
            with step("enter the container"):
                os.write(description, json.dumps(process).encode())
                # Read through our parent, so that the runtime has no descriptor to pass on.
                file = f"/proc/{os.getppid()}/fd/{description}"
                os.execve(start.program, container.exec_argv(start, file, pid_file), start.env)
        enter_surroundings(start)
        if start.uid is not None:
            with suppress(OSError):  # Or the command could not open /dev/stdout.
                for stream in range(3):
                    os.fchown(stream, start.uid, -1)
        become_user(start)
        with step(f"run {argv[0]}"):
            os.execvpe(argv[0], argv, defaults | start.env | added)
    except StepFailed as failure:
        os.write(2, f"{failure}\n".encode(errors="replace"))
    finally:
        os._exit(127)


def _kill_all(child: int, since_ticks: int) -> None:
    """A child that is too young to have its session and its mark is found as a stray."""
    for pause_s in _KILL_PAUSES_S:
        scan = ProcessScan({_NAME: child}, {child: _NAME}, since_ticks)
        pids = [*scan.members[_NAME], *(stray.pid for stray in scan.strays)]
        if not send_signal(pids, signal.SIGKILL):
            return
        time.sleep(pause_s)
