"""Runs a program of the node's in a container, which holds the node's system folders read-only."""

import errno
import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from roost.model.job import Task
from roost.model.node import DriverStatus
from roost.node.drivers.bundle import Container, container_command
from roost.node.drivers.capabilities import capabilities
from roost.node.drivers.driver import Account, CannotStart, Command, Setup, View, find_account
from roost.node.drivers.mounts import (
    Bind,
    destination_of,
    make_mount_point,
    sightings,
    volume_binds,
)
from roost.node.drivers.runtime import NoRuntime, Runtime
from roost.node.drivers.settings import Settings
from roost.node.folders import TaskFolders
from roost.node.sandbox import Sandbox

_SETTINGS = ("command", "args", "work_dir", "pid_mode", "ipc_mode", "cap_add", "cap_drop")
_SYSTEM_FOLDERS = ("/bin", "/etc", "/lib", "/lib32", "/lib64", "/sbin", "/usr")
_NETWORK_FILES = ("/etc/hosts", "/etc/resolv.conf")
_INSIDE = TaskFolders(shared=Path("/alloc"), task=Path("/"))
_DEFAULT_USER = "nobody"
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class Exec:
    def __init__(
        self, runtime: Runtime | NoRuntime, data_dir: Path, more_folders: Sequence[Path] = ()
    ) -> None:
        self._runtime, self._data_dir = runtime, data_dir.resolve()
        self._more_binds = [
            Bind(folder, folder, read_only=True)
            for folder in more_folders
            if not any(map(folder.is_relative_to, _SYSTEM_FOLDERS))
        ]

    def status(self) -> DriverStatus:
        if isinstance(self._runtime, NoRuntime):
            return DriverStatus(False, False, f"unavailable: {self._runtime.reason}")
        return DriverStatus(True, True, "Healthy")

    def account(self, user: str) -> Account:
        return find_account(user or _DEFAULT_USER)

    def view(self, task: Task, on_node: View) -> View:
        places = {mount.volume: str(destination_of(mount)) for mount in task.volume_mounts}
        mounted = (lease for lease in on_node.volumes if lease.request in places)
        volumes = tuple(replace(lease, path=places[lease.request]) for lease in mounted)
        return View(_INSIDE, volumes, {"PATH": SYSTEM_PATH})

    def command(self, setup: Setup) -> Command:
        if isinstance(self._runtime, NoRuntime):
            raise CannotStart("Driver Failure", f"The driver exec is {self.status().description}")
        task, settings = setup.task, Settings(setup.task, _SETTINGS)
        account = setup.account or self.account(task.user)
        program = _find(settings.required("command"), setup.on_node.folders)
        work_dir = settings.path("work_dir", _INSIDE.task)
        binds = _binds(setup, account, self._more_binds)
        container = Container(
            argv=[program, *settings.texts("args")],
            env=setup.env_in(work_dir),
            work_dir=work_dir,
            account=account,
            capabilities=capabilities(settings, account.uid),
            resources=task.resources,
            binds=binds,
            hidden=sightings(self._data_dir, binds),
            sandbox=setup.sandbox,
            own_processes=settings.choice("pid_mode", "private", "host") == "private",
            own_ipc=settings.choice("ipc_mode", "private", "host") == "private",
        )
        return container_command(container, self._runtime)


def _find(command: str, folders: TaskFolders) -> str:
    """Looks in /local first. The runtime looks for any other bare name on the task's PATH."""
    if not command.startswith("/") and os.path.lexists(folders.local / command):
        return str(_INSIDE.local / command)
    return str(_INSIDE.task / command) if "/" in command else command


def _binds(setup: Setup, account: Account, more: Sequence[Bind]) -> list[Bind]:
    binds = [*_system_binds(setup.sandbox), *_folder_binds(setup.on_node.folders), *more]
    for bind in volume_binds(setup.task, setup.on_node.volumes):
        make_mount_point(bind.destination, binds, account.owner)
        binds.append(bind)
    return binds


def _system_binds(sandbox: Sandbox | None) -> list[Bind]:
    sources = {path: Path(path) for path in _SYSTEM_FOLDERS + _NETWORK_FILES if Path(path).exists()}
    sources |= sandbox.files if sandbox else {}
    return [Bind(source.resolve(), Path(path), read_only=True) for path, source in sources.items()]


def _folder_binds(folders: TaskFolders) -> list[Bind]:
    places = {
        folders.shared: _INSIDE.shared,
        folders.local: _INSIDE.local,
        folders.secrets: _INSIDE.secrets,
        folders.tmp: _INSIDE.tmp,
    }
    for source in places:
        if source.is_symlink():
            raise OSError(errno.ENOTDIR, "a link is in the place of the folder", str(source))
    return [Bind(source, inside, read_only=False) for source, inside in places.items()]
