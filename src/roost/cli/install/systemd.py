"""Asks systemd to start, stop and enable units. Its functions raise OSError."""

import contextlib
import fcntl
import json
import os
import subprocess
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from roost.cli.command import Failure
from roost.host.data_folder import write_secret
from roost.host.errors import StartupError
from roost.host.programs import run

START_TIMEOUT_S = 300

_LOCK_FILE = Path("/run/roost-install.lock")
_RUNTIME_UNITS = Path("/run/systemd/system")


@contextlib.contextmanager
def managing_services() -> Iterator[None]:
    """One command at a time, as root. A StartupError becomes a Failure."""
    if os.geteuid():
        raise Failure("this changes the machine's services, so run it with sudo")
    if not _RUNTIME_UNITS.is_dir():
        raise Failure(
            "systemd does not run this machine; have its service manager run `roost server` "
            "and `roost node`"
        )
    with _LOCK_FILE.open("w") as lock:
        os.fchmod(lock.fileno(), 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Failure("another `roost install` or `roost uninstall` is running") from None
        try:
            yield
        except StartupError as error:
            raise Failure(str(error)) from None


def systemctl(*arguments: str) -> str:
    return run("systemctl", *arguments)


def state_of(unit: str) -> str:
    return systemctl("show", "--value", "--property=ActiveState", unit).strip()


def runs_confined(program: list[str]) -> bool:
    """Whether a service that is not root, and sees no home folder or /tmp, can run `program`."""
    confined = ("--property=DynamicUser=yes", "--property=ProtectHome=yes")
    try:
        run("systemd-run", "--quiet", "--wait", "--collect", *confined, *program)
    except OSError:
        return False
    return True


@contextlib.contextmanager
def with_variables(unit: str, variables: Mapping[str, str]) -> Iterator[None]:
    """For starts inside the block. They are in memory, and `systemctl show` does not print them."""
    folder = _RUNTIME_UNITS / f"{unit}.d"
    drop_in, values = folder / "roost-install.conf", folder / "roost-install.env"
    try:
        if variables:
            folder.mkdir(exist_ok=True)
            write_secret(values, "\n".join(f"{name}={text}" for name, text in variables.items()))
            drop_in.write_text(f"[Service]\nEnvironmentFile=-{values}\n")
        systemctl("daemon-reload")
        yield
    finally:
        values.unlink(missing_ok=True)
        drop_in.unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # It has the operator's own.
            folder.rmdir()


def start(unit: str, *, again: bool) -> None:
    """Returns once the service says that it is ready. Raises Failure with its own reason."""
    since_s = time.time()
    command = ["systemctl", "restart" if again else "start", unit]
    try:
        if not subprocess.run(command, capture_output=True, timeout=START_TIMEOUT_S).returncode:
            return
        outcome = "did not start"
    except subprocess.TimeoutExpired:
        outcome = f"is not ready after {START_TIMEOUT_S} s"
    run("journalctl", "--sync")
    log = run("journalctl", f"_SYSTEMD_UNIT={unit}", f"--since=@{since_s:.6f}", "--output=cat")
    raise Failure(f"{unit} {outcome}: {last_complaint(log) or f'see `journalctl -u {unit}`'}")


def stop(unit: str) -> None:
    systemctl("stop", unit)
    with contextlib.suppress(OSError):  # It has not failed, and so is forgotten already.
        systemctl("reset-failed", unit)


def last_complaint(log: str) -> str:
    """The error with which a daemon ended, or else its last line, in either format of its log."""
    errors, lines = [], []
    for line in log.splitlines():
        message, is_error = line.removeprefix("Error: "), line.startswith("Error: ")
        with contextlib.suppress(ValueError, LookupError, TypeError):
            record = json.loads(line)
            message, is_error = record["message"], record["level"] == "error"
        lines.append(message)
        errors += [message] * is_error
    return (errors or lines or [""])[-1]
