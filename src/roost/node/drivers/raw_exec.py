"""Runs a program of the node's, with no isolation. It is off unless the operator enables it."""

import os
import shutil
from pathlib import Path

from roost.host.child_environment import matches
from roost.model.job import Task
from roost.model.node import DriverStatus
from roost.model.problem import quoted
from roost.node.drivers.driver import Account, CannotStart, Command, Setup, View, find_account
from roost.node.drivers.settings import Settings
from roost.node.tasks.executable import make_executable
from roost.node.tasks.folders import TaskFolders

_SETTINGS = ("command", "args", "work_dir", "denied_envvars")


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
        account = find_account(user)
        if account.uid == os.geteuid():
            return None
        if os.geteuid() != 0:
            reason = f"Cannot run as the user {quoted(user)}, since the node does not run as root"
            raise CannotStart("Driver Failure", reason)
        return account

    def view(self, task: Task, on_node: View) -> View:
        if task.volume_mounts:
            raise CannotStart("Failed Validation", "Only a container can mount a volume")
        return on_node

    def command(self, setup: Setup) -> Command:
        settings = Settings(setup.task, _SETTINGS)
        folders, sandbox = setup.on_node.folders, setup.sandbox
        command, args = settings.required("command"), settings.texts("args")
        work_dir = settings.path("work_dir", folders.task)
        program = _find(command, folders)
        make_executable(program, folders, setup.account.uid if setup.account else None)
        env, denied = setup.env_in(work_dir), settings.texts("denied_envvars")
        return Command(
            program,
            [str(program), *args],
            {name: value for name, value in env.items() if not matches(name, denied)},
            work_dir,
            netns=str(sandbox.netns) if sandbox else "",
            files={path: str(file) for path, file in sandbox.files.items()} if sandbox else None,
        )


def _find(command: str, folders: TaskFolders) -> Path:
    """Looks in the task's local folder, then in the task's folder, then on the agent's PATH."""
    # Joining leaves an absolute path as it is. One that the node lacks starts at those folders.
    paths = (command, command.lstrip("/"))
    for candidate in (top / path for path in paths for top in (folders.local, folders.task)):
        if candidate.is_file():
            return candidate
    if "/" not in command and (found := shutil.which(command)):
        return Path(found).absolute()
    where = "on this node" if command.startswith("/") else "in the task's folder or on the PATH"
    advice = '; its arguments belong in "args"' if " " in command else ""
    raise CannotStart("Driver Failure", f"There is no program {quoted(command)} {where}{advice}")
