"""Runs a program of the node's in a container, which holds the node's system folders read-only."""

import os
from collections.abc import Sequence
from pathlib import Path

from roost.model.container.settings import Limits, Powers
from roost.model.job import Task
from roost.model.node import DriverStatus
from roost.node.drivers.bundle import Container, bind_mount, container_command
from roost.node.drivers.capabilities import capabilities
from roost.node.drivers.driver import Account, CannotStart, Command, Setup, View, find_account
from roost.node.drivers.mounts import (
    INSIDE,
    Bind,
    folder_binds,
    make_mount_point,
    seen_inside,
    sightings,
    volume_binds,
)
from roost.node.drivers.runtime import NoRuntime, Runtime
from roost.node.drivers.settings import Settings
from roost.node.tasks.executable import make_executable
from roost.node.tasks.folders import TaskFolders
from roost.node.tasks.sandbox import Sandbox

_SETTINGS = ("command", "args", "work_dir", "pid_mode", "ipc_mode", "cap_add", "cap_drop")
_SYSTEM_FOLDERS = ("/bin", "/etc", "/lib", "/lib32", "/lib64", "/sbin", "/usr")
_NETWORK_FILES = ("/etc/hosts", "/etc/resolv.conf")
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
        return seen_inside(task, on_node, {"PATH": SYSTEM_PATH})

    def command(self, setup: Setup) -> Command:
        if isinstance(self._runtime, NoRuntime):
            raise CannotStart("Driver Failure", f"The driver exec is {self.status().description}")
        task, settings = setup.task, Settings(setup.task, _SETTINGS)
        account = setup.account or self.account(task.user)
        program = _find(settings.required("command"), setup.on_node.folders)
        work_dir = settings.path("work_dir", INSIDE.task)
        binds = _binds(setup, account, self._more_binds)
        for bind in binds:
            if bind.destination in (Path(program), *Path(program).parents):
                on_node = bind.source / Path(program).relative_to(bind.destination)
                make_executable(on_node, setup.on_node.folders, account.uid)
        container = Container(
            argv=[program, *settings.texts("args")],
            env=setup.env_in(work_dir),
            work_dir=work_dir,
            account=account,
            powers=_powers(settings, account),
            resources=task.resources,
            limits=Limits(),
            mounts=[bind_mount(bind) for bind in binds],
            hidden=sightings(self._data_dir, binds),
            sandbox=setup.sandbox,
            hostname=setup.sandbox.hostname if setup.sandbox else "",
            keeps_capabilities=True,
        )
        return container_command(container, self._runtime)


def _powers(settings: Settings, account: Account) -> Powers:
    modes = {kind: settings.choice(f"{kind}_mode", "private", "host") for kind in ("pid", "ipc")}
    return Powers(
        privileged=False,
        capabilities=capabilities(settings, account.uid),
        no_new_privileges=True,
        filters_calls=False,
        masks_paths=True,
        host_namespaces=tuple(kind for kind, mode in modes.items() if mode == "host"),
        read_only_root=True,
        devices=(),
    )


def _find(command: str, folders: TaskFolders) -> str:
    """Looks in /local, then in /. The runtime looks for any other bare name on the task's PATH."""
    if not command.startswith("/") and os.path.lexists(folders.local / command):
        return str(INSIDE.local / command)
    is_path = "/" in command or (folders.task / command).is_file()
    return str(INSIDE.task / command) if is_path else command


def _binds(setup: Setup, account: Account, more: Sequence[Bind]) -> list[Bind]:
    binds = [
        *_system_binds(setup.sandbox),
        *folder_binds(setup.on_node.folders, with_tmp=True),
        *more,
    ]
    binds += _other_files(setup.on_node.folders, binds)
    for bind in volume_binds(setup.task, setup.on_node.volumes):
        make_mount_point(bind.destination, binds, account.owner)
        binds.append(bind)
    return binds


def _other_files(folders: TaskFolders, binds: Sequence[Bind]) -> list[Bind]:
    """What artifacts and templates have put beside `local`: in Nomad, that folder is the root."""
    taken = {"dev", "proc", "sys", *(bind.destination.parts[1] for bind in binds)}
    return [
        Bind(each, INSIDE.task / each.name, read_only=False)
        for each in sorted(folders.task.iterdir())
        if each.name not in taken and not each.name.startswith(".") and not each.is_symlink()
    ]


def _system_binds(sandbox: Sandbox | None) -> list[Bind]:
    sources = {path: Path(path) for path in _SYSTEM_FOLDERS + _NETWORK_FILES if Path(path).exists()}
    sources |= sandbox.files if sandbox else {}
    return [Bind(source.resolve(), Path(path), read_only=True) for path, source in sources.items()]
