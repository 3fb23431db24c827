"""The `docker` driver. Where a job and its image leave something open, it does as Docker does."""

import os
import resource
import shutil
from dataclasses import dataclass, replace
from itertools import filterfalse
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from roost.keeper import wire
from roost.model.allowances import PROJECT_FILES, Allowances, Need
from roost.model.container.mounts import Mount, absolute_path
from roost.model.container.needs import needs
from roost.model.container.settings import ContainerSettings, Limits, Process, read_settings
from roost.model.job import Task
from roost.model.job.replacement import task_hash
from roost.model.node import DriverStatus, Fingerprint
from roost.model.problem import quoted
from roost.model.registration import SYSTEM_NAMESPACE
from roost.model.routing.records import ROUTER_FOLDER
from roost.model.stack_records import stack_key_of
from roost.node.drivers.bundle import Container, container_command
from roost.node.drivers.docker.bind_sources import check_source
from roost.node.drivers.docker.commands import idle_process
from roost.node.drivers.docker.config import read_config
from roost.node.drivers.docker.file_system import FileSystem
from roost.node.drivers.docker.host import (
    allowed_path,
    check_needs,
    device_files,
    grantable,
    is_absent,
)
from roost.node.drivers.docker.layer import fresh_layer, last_run, lasting_layer
from roost.node.drivers.docker.network_files import network_files
from roost.node.drivers.docker.project_mounts import ProjectMount
from roost.node.drivers.docker.users import image_account
from roost.node.drivers.driver import Account, CannotStart, Command, Setup, View
from roost.node.drivers.exec import SYSTEM_PATH
from roost.node.drivers.mounts import (
    Bind,
    destination_of,
    folder_binds,
    seen_inside,
    sightings,
    volume_binds,
)
from roost.node.drivers.runtime import NoRuntime, Runtime
from roost.node.tasks.folders import TaskFolders, made_folders, one_name, opened_folder
from roost.node.tasks.image_holds import ImageHolds
from roost.runner.events import StartRun

if TYPE_CHECKING:
    from roost.node.images import Image, ImageConfig

_IMAGE_TOOLS = ("skopeo", "umoci")
_SHM_BYTES = 64 * 2**20
_MOST_FILES = 2**20
# Images count on these, to serve on port 80 and to ping without being root.
_NETWORK_SYSCTLS = {
    "net.ipv4.ip_unprivileged_port_start": "0",
    "net.ipv4.ping_group_range": "0 2147483647",
}


class Docker:
    def __init__(
        self,
        runtime: Runtime | NoRuntime,
        images: ImageHolds,
        data_dir: Path,
        allowances: Allowances,
    ) -> None:
        missing = [name for name in _IMAGE_TOOLS if not shutil.which(name)]
        if missing and isinstance(runtime, Runtime):
            runtime = NoRuntime(f"the node needs {' and '.join(missing)} to fetch images")
        self._runtime, self._images = runtime, images
        self._data_dir, self._allowances = data_dir.resolve(), allowances

    def status(self) -> DriverStatus:
        if isinstance(self._runtime, NoRuntime):
            return DriverStatus(False, False, f"unavailable: {self._runtime.reason}")
        attributes = {"driver.docker.privileged.enabled": "true"}  # Nomad's jobs ask for it so.
        allowed = self._allowances
        attributes = {PROJECT_FILES: "true"} | (attributes if allowed.privileged else {})
        return DriverStatus(True, True, "Healthy", attributes, allowed)

    def for_run(self, start: StartRun, node: Fingerprint) -> "ImageRun":
        if isinstance(self._runtime, NoRuntime):
            reason = f"The driver {start.task.driver} is {self.status().description}"
            raise CannotStart("Driver Failure", reason)
        image = self._images.held(start.assignment.id, start.task.name)
        allowances = self._allowances.for_stack(stack_key_of(start.job))
        return ImageRun(start, node, image, self._runtime, self._data_dir, allowances)


@dataclass(frozen=True)
class ImageRun:
    """The driver of one run, since all that it says rests on that run's image."""

    start: StartRun
    node: Fingerprint
    image: "Image | None"  # One that rests on the task's own files comes after them.
    runtime: Runtime
    data_dir: Path
    allowances: Allowances

    def account(self, user: str) -> Account | None:
        image = self.image
        return image_account(image.root, user or image.config.user) if image else None

    def view(self, task: Task, on_node: View) -> View:
        """As in Nomad, a job's references do not see the image's variables."""
        return seen_inside(task, on_node, {})

    def command(self, setup: Setup) -> Command:
        if (image := self.image) is None:
            raise CannotStart("Driver Failure", "The task's image is not on this node")
        settings = read_config(setup.task.config, read_settings)
        check_needs(needs(settings), self.allowances)
        settings = structs.replace(settings, mounts=tuple(filterfalse(is_absent, settings.mounts)))
        process, network, powers = settings.process, settings.network, settings.powers
        account = image_account(image.root, setup.task.user or image.config.user, process.groups)
        sandbox = None if network.mode in ("host", "none") else setup.sandbox
        setup = replace(setup, sandbox=sandbox)
        hostname = self._hostname(settings, setup)
        files = self._file_system(image, settings, setup, hostname, account)
        usual = {"PATH": SYSTEM_PATH, "HOME": account.home, "HOSTNAME": hostname}
        usual |= {"TERM": "xterm"} if process.tty else {}
        idle, binds = idle_process(self.runtime.init) if self.start.job.is_one_off else ([], [])
        for bind in binds:
            files.add_bind(bind)
        container = Container(
            argv=idle or main_argv(process, image.config),
            env=usual | image.config.environment | setup.env,
            work_dir=Path("/", process.work_dir or image.config.working_dir),
            account=account,
            powers=structs.replace(powers, capabilities=grantable(powers.capabilities)),
            resources=setup.task.resources,
            limits=self._limits(settings, setup),
            mounts=files.mounts,
            hidden=[] if powers.privileged else sightings(self.data_dir, files.of_node),
            sandbox=sandbox,
            is_offline=network.mode != "host",
            hostname="" if "uts" in powers.host_namespaces else hostname,
            has_init=process.init,
            has_terminal=process.tty,
            devices=device_files(powers, self.allowances),
        )
        return replace(
            container_command(container, self.runtime),
            mounts=files.staged,
            relay=str(self.runtime.relay) if process.tty else "",
            holds_stdin=process.interactive,
            stops_main_alone=True,
        )

    def _hostname(self, settings: ContainerSettings, setup: Setup) -> str:
        network, of_node = settings.network, os.uname().nodename
        if "uts" in settings.powers.host_namespaces:
            return of_node
        usual = of_node if network.mode == "host" else self.start.assignment.id[:8]
        return network.hostname or (setup.sandbox.hostname if setup.sandbox else usual)

    def _file_system(
        self,
        image: "Image",
        settings: ContainerSettings,
        setup: Setup,
        hostname: str,
        account: Account,
    ) -> FileSystem:
        folders, leases = setup.on_node.folders, setup.on_node.volumes
        run = folders.make_private() / "runs" / one_name(self.start.run)
        if self.start.job.in_stack:
            root = self._stack_layer(run, image, settings)
        else:
            root = fresh_layer(run, image.root)
        files = FileSystem(image.root, folders, run, root)
        if "ipc" not in settings.powers.host_namespaces:
            files.add_tmpfs("/dev/mqueue", kind="mqueue")
        etc = network_files(settings.network, setup.sandbox, hostname, self.node.address)
        for name, content in etc.items():
            files.add_file(f"/etc/{name}", content, settings.powers.read_only_root)
        for bind in folder_binds(folders, with_tmp=False):
            files.add_bind(bind)
        _open_to_every_user(folders)
        provisioned = {Path(lease.path).resolve() for lease in leases if lease.provisioned}
        subpaths = {destination_of(each): each.subpath for each in setup.task.volume_mounts}
        for bind in volume_binds(setup.task, leases):
            if any(mount.target == str(bind.destination) for mount in settings.mounts):
                reason = f"A volume_mount and the config both mount {quoted(str(bind.destination))}"
                raise CannotStart("Failed Validation", reason)
            is_seeded = bind.source in provisioned
            if subpath := subpaths.get(bind.destination):
                with made_folders(bind.source, Path(subpath).parts, account.owner):
                    bind = replace(bind, source=bind.source / subpath)
            files.add_bind(bind, is_seeded=is_seeded)
        if self.start.job.namespace == SYSTEM_NAMESPACE:
            (routes := self.data_dir / "router" / "routes").mkdir(
                0o700, parents=True, exist_ok=True
            )
            files.add_bind(Bind(routes.parent, Path(ROUTER_FOLDER), read_only=True))
        named_volumes = self.data_dir / "named-volumes" / one_name(self.start.job.namespace)
        targets = [each.target for each in settings.mounts] + [*map(str, image.config.volumes)]
        targets += [each.destination for each in setup.task.volume_mounts]
        for mount in sorted(settings.mounts, key=lambda each: each.kind != "docker-api"):
            if mount.kind == "docker-api":  # First, since secrets may be mounted in its folder.
                files.add_bind(Bind(folders.make_docker_api(), Path(mount.target).parent, False))
            elif mount.kind == "project":
                of_project = ProjectMount(mount, folders, leases)
                source = of_project.source(account.owner, targets)
                files.add_bind(Bind(source, Path(mount.target), mount.read_only))
            else:
                files.add(mount, self.allowances, named_volumes)
        for target in (absolute_path(f"/{path}") for path in image.config.volumes):
            if target != "/" and not files.has(target):
                files.add(Mount("volume", target, is_seeded=True), self.allowances, named_volumes)
        return files

    def _stack_layer(self, run: Path, image: "Image", settings: ContainerSettings) -> wire.Mount:
        """Its binds are judged first, so that a start which they refuse does not count as one."""
        job, task, private = self.start.job, self.start.task, run.parent.parent
        inherits = () if self.start.assignment.recreated else self.start.inherits
        predecessors = [private.parent.with_name(id) / task.name for id in inherits]
        identity = f"{image.id} {task_hash(job, job.groups[0], task)}"
        last = last_run(private, identity, predecessors)
        for mount in (each for each in settings.mounts if each.kind == "host"):
            allowed_path(Need("host-path", mount.source, mount.read_only), self.allowances)
            expected = task.bind_sources.get(mount.target, "")
            check_source(mount, expected, self.node.name, is_first_start=last is None)
        return lasting_layer(run, image.root, identity, last)

    def _limits(self, settings: ContainerSettings, setup: Setup) -> Limits:
        limits, cpus = settings.limits, settings.limits.cpus
        if limits.cpu_hard_limit:
            share = (
                setup.task.resources.cpu / self.node.capacity.cpu_mhz * len(os.sched_getaffinity(0))
            )
            cpus = min(cpus or share, share)
        most_files = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], _MOST_FILES)
        sysctls = {} if settings.network.mode == "host" else _NETWORK_SYSCTLS
        return structs.replace(
            limits,
            cpus=cpus,
            shm_bytes=limits.shm_bytes or _SHM_BYTES,
            ulimits={"nofile": (most_files, most_files)} | limits.ulimits,
            sysctls=sysctls | limits.sysctls,
        )


def main_argv(process: Process, image: "ImageConfig") -> list[str]:
    """The image's command is meant for its entrypoint, so it goes when that is replaced."""
    if process.entrypoint:
        argv = [*(() if process.entrypoint == ("",) else process.entrypoint), *process.command]
    else:
        argv = [*image.entrypoint, *(process.command or image.cmd)]
    if not argv:
        reason = 'There is nothing to run: the image names no program, so give a "command"'
        raise CannotStart("Failed Validation", reason)
    return argv


def _open_to_every_user(folders: TaskFolders) -> None:
    """Many images start as root and become another user. The node's users are kept out above."""
    for path, mode in ((folders.task, 0o700), (folders.local, 0o777), (folders.secrets, 0o777)):
        with opened_folder(path) as folder:
            os.fchmod(folder, mode)
