"""Runs a program of the node's, with no isolation. It is off unless the operator enables it."""

import difflib
import os
import pwd
import shutil
from pathlib import Path
from typing import Any

from roost.model.node import DriverStatus
from roost.model.problem import quoted
from roost.node.drivers.driver import Account, CannotStart, Command
from roost.node.folders import TaskFolders

_SETTINGS = ("command", "args", "work_dir")


class RawExec:
    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled

    def status(self) -> DriverStatus:
        if self._enabled:
            return DriverStatus(True, True, "Healthy")
        return DriverStatus(False, False, "disabled; start the node with --enable-raw-exec")

    def account(self, user: str) -> Account | None:
        if not user:
            return None
        try:
            entry = pwd.getpwuid(int(user)) if user.isdecimal() else pwd.getpwnam(user)
        except (KeyError, ValueError):
            raise CannotStart("Driver Failure", f"This node has no user {quoted(user)}") from None
        if entry.pw_uid == os.geteuid():
            return None
        if os.geteuid() != 0:
            reason = f"Cannot run as the user {quoted(user)}, since the node does not run as root"
            raise CannotStart("Driver Failure", reason)
        gids = [entry.pw_gid, *os.getgrouplist(entry.pw_name, entry.pw_gid)]
        return Account(entry.pw_name, entry.pw_dir, entry.pw_uid, list(dict.fromkeys(gids)))

    def command(self, config: dict[str, Any], folders: TaskFolders) -> Command:
        for name in config:
            if name not in _SETTINGS:
                close = difflib.get_close_matches(name, _SETTINGS, n=1)
                advice = (
                    f'did you mean "{close[0]}"?' if close else f"it has {', '.join(_SETTINGS)}"
                )
                raise _invalid(f"has no setting {quoted(name)}; {advice}")
        command, args = config.get("command"), config.get("args") or []
        if not command:
            raise _invalid('needs a "command"')
        if not isinstance(args, list):
            raise _invalid('needs a list for "args"')
        work_dir = Path(_text(config.get("work_dir") or str(folders.task), "work_dir"))
        if not work_dir.is_absolute():
            raise _invalid(f'needs an absolute path for "work_dir", not {quoted(str(work_dir))}')
        program = _find(_text(command, "command"), folders)
        return Command(program, [str(program), *(_text(arg, "args") for arg in args)], work_dir)


def _invalid(problem: str) -> CannotStart:
    return CannotStart("Failed Validation", f"The config of raw_exec {problem}")


def _text(value: object, setting: str) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str | int | float):
        raise _invalid(f'needs text for "{setting}"')
    return str(value)


def _find(command: str, folders: TaskFolders) -> Path:
    """Looks in the task's local folder, then in the task's folder, then on the agent's PATH."""
    # Joining leaves an absolute path as it is.
    for candidate in (folders.local / command, folders.task / command):
        if candidate.is_file():
            return candidate
    if "/" not in command and (found := shutil.which(command)):
        return Path(found).absolute()
    where = "on this node" if command.startswith("/") else "in the task's folder or on the PATH"
    advice = '; its arguments belong in "args"' if " " in command else ""
    raise CannotStart("Driver Failure", f"There is no program {quoted(command)} {where}{advice}")
