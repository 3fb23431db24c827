"""Works out how a task starts: its folders, its environment and its driver's command."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from roost.keeper import wire
from roost.model.node import Fingerprint
from roost.model.problem import quoted
from roost.node.drivers import AnyDriver
from roost.node.drivers.docker import Docker
from roost.node.drivers.driver import Account, CannotStart, Driver, Setup, View
from roost.node.tasks.environment import task_environment
from roost.node.tasks.folders import AllocationFolders, TaskFolders
from roost.node.tasks.interpolation import Scope, UnknownReference
from roost.node.tasks.keeper_messages import TRANSIENT_ERRNOS, signal_to_send
from roost.node.tasks.sandbox import Sandbox
from roost.node.tasks.signals import is_signal
from roost.node.volumes.folders import give_to_first_user
from roost.runner.events import RunFailed, StartRun
from roost.runner.task import kill_signal

START_ERRORS = (CannotStart, UnknownReference, OSError)


@dataclass(frozen=True)
class Site:
    """A task's place on the node, whose folders exist."""

    driver: Driver
    account: Account | None
    on_node: View
    env: dict[str, str]  # As the task sees it, but for what its templates add.

    @property
    def folders(self) -> TaskFolders:
        return self.on_node.folders

    @property
    def owner(self) -> tuple[int, int] | None:
        return self.account.owner if self.account else None


@dataclass(frozen=True)
class Launcher:
    drivers: Mapping[str, AnyDriver]
    folders: AllocationFolders
    inherited: Mapping[str, str]

    def prepare(
        self,
        start: StartRun,
        node: Fingerprint,
        sandbox: Sandbox | None = None,
        rendered: Mapping[str, str] | None = None,
    ) -> wire.Start | RunFailed:
        """Works out the task's command; `rendered` are its templates' variables. It may block."""
        try:
            return self._prepare(start, node, sandbox, rendered or {})
        except START_ERRORS as error:
            return start_failure(start.run, error)

    def site(self, start: StartRun, node: Fingerprint) -> Site:
        """Makes the task's folders. It may block, and raises one of START_ERRORS."""
        task = start.task
        driver = self._driver(start, node)
        _check_signal("kill_signal", kill_signal(task))
        for template in task.templates:
            if template.change_mode == "signal":
                _check_signal("change_signal", template.change_signal)
        for lease in start.assignment.volumes:
            if not Path(lease.path).is_dir():
                reason = f"The folder of the volume {quoted(lease.request)} is gone: {lease.path}"
                raise CannotStart("Setup Failure", reason)
        account = driver.account(task.user)
        folders = self.folders.of_task(start.assignment.id, task.name)
        predecessors = self.folders.arrived(start.assignment.id, task.name)
        predecessors += (self.folders.of_task(id, task.name) for id in start.inherits)
        folders.make(account.owner if account else None, predecessors)
        if account and not task.runs_image:  # An image says itself whose its volumes are.
            give_to_first_user(start.assignment.volumes, account.owner)
        on_node = View(folders, start.assignment.volumes, self.inherited)
        env = _environment(start, node, driver.view(task, on_node), account)
        return Site(driver, account, on_node, env)

    def _prepare(
        self,
        start: StartRun,
        node: Fingerprint,
        sandbox: Sandbox | None,
        rendered: Mapping[str, str],
    ) -> wire.Start:
        task, site = start.task, self.site(start, node)
        account, env = site.account, {**site.env, **rendered}
        filled = replace(task, config=Scope(node, env).fill_config(task.config))
        command = site.driver.command(Setup(filled, env, account, site.on_node, sandbox))
        return wire.Start(
            run=start.run,
            program=str(command.program),
            argv=command.argv,
            env=command.env,
            work_dir=str(command.work_dir),
            log_prefix="" if task.logs.disabled else str(site.folders.logs / task.name),
            max_files=task.logs.max_files,
            max_file_bytes=task.logs.max_file_size_mb * 2**20,
            uid=account.uid if account else None,
            gids=account.gids if account else None,
            deadline_ns=start.deadline_ns,
            signal=signal_to_send(kill_signal(task)),
            timeout_ns=task.kill_timeout_ns,
            netns=command.netns,
            files=command.files,
            container=command.container,
            init=command.init,
            mounts=command.mounts,
            relay=command.relay,
            holds_stdin=command.holds_stdin,
            stops_main_alone=command.stops_main_alone,
        )

    def _driver(self, start: StartRun, node: Fingerprint) -> Driver:
        name = start.task.driver
        driver = self.drivers.get(name)
        if driver is None:
            raise CannotStart("Driver Failure", f"This node has no driver {quoted(name)}")
        if not (status := driver.status()).detected:
            raise CannotStart("Driver Failure", f"The driver {name} is {status.description}")
        return driver.for_run(start, node) if isinstance(driver, Docker) else driver


def start_failure(run: str, error: CannotStart | UnknownReference | OSError) -> RunFailed:
    if isinstance(error, CannotStart):
        return RunFailed(run, error.stage, str(error))
    if isinstance(error, UnknownReference):
        return RunFailed(run, "Failed Validation", str(error))
    reason = f"Cannot set up the task at {error.filename}: {error.strerror}"
    return RunFailed(run, "Setup Failure", reason, error.errno in TRANSIENT_ERRNOS)


def _check_signal(setting: str, name: str) -> None:
    if not is_signal(name):
        reason = f"The {setting} {quoted(name)} is no signal of this node's"
        raise CannotStart("Failed Validation", reason)


def _environment(
    start: StartRun, node: Fingerprint, view: View, account: Account | None
) -> dict[str, str]:
    inherited = dict(view.inherited)
    if account and not start.task.runs_image:
        inherited |= {"USER": account.name, "LOGNAME": account.name, "HOME": account.home}
    seen = replace(start, assignment=replace(start.assignment, volumes=view.volumes))
    return task_environment(seen, node, view.folders, inherited)
