"""Describes a container to an OCI runtime. Nothing here depends on where its files come from.

Its root is the bundle's folder `rootfs`, which is empty unless an image is mounted on it. The
keeper writes the bundle, and adds the cgroup's path and the init's namespace.
"""

import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from roost.model.container.settings import Limits, Powers
from roost.model.job import Resources
from roost.node.drivers.driver import Account, Command
from roost.node.drivers.limits import cgroup_limits, process_limits
from roost.node.drivers.mounts import Bind
from roost.node.drivers.runtime import Runtime
from roost.node.drivers.seccomp import seccomp_profile
from roost.node.tasks.sandbox import Sandbox

INERT = ("nosuid", "noexec", "nodev")

_READ_ONLY = ("/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger")
_HIDDEN = (
    *("/proc/acpi", "/proc/kcore", "/proc/keys", "/proc/latency_stats", "/proc/sched_debug"),
    *("/proc/scsi", "/proc/timer_list", "/sys/devices/virtual/powercap", "/sys/firmware"),
)
_INIT = "/proc/1"  # It is outside, so it would show the node's mounts and connections.

Json = dict[str, Any]


@dataclass(frozen=True)
class DeviceFile:
    path: str  # In the container.
    status: os.stat_result
    permissions: str


@dataclass(frozen=True, kw_only=True)
class Container:
    argv: list[str]
    env: dict[str, str]
    work_dir: Path
    account: Account
    powers: Powers
    resources: Resources
    limits: Limits
    mounts: list[Json]  # Each after those that it lies in.
    hidden: list[Path]
    sandbox: Sandbox | None  # Without one it has the node's network, unless it is offline.
    is_offline: bool = False
    hostname: str = ""
    has_init: bool = True
    has_terminal: bool = False
    keeps_capabilities: bool = False  # Even as a user other than root.
    devices: Sequence[DeviceFile] = ()

    @property
    def uses_init(self) -> bool:
        return self.has_init and "pid" not in self.powers.host_namespaces


def container_command(container: Container, runtime: Runtime) -> Command:
    powers = container.powers
    linux = {
        "namespaces": _namespaces(container),
        "resources": cgroup_limits(container.resources, container.limits, runtime.cgroups)
        | {"devices": _device_rules(container)},
        "devices": [_device(each) for each in container.devices],
        "sysctl": container.limits.sysctls,
        "maskedPaths": [
            *(_HIDDEN if powers.masks_paths else ()),
            *([_INIT] if container.uses_init else []),
            *map(str, container.hidden),
        ],
        "readonlyPaths": [
            *(_READ_ONLY if powers.masks_paths else ()),
            # On cgroup v1, the mount's own "ro" covers only some of these, with either runtime.
            *(() if powers.privileged else map(str, runtime.cgroups.mount_points())),
        ],
    }
    if powers.filters_calls:
        linux["seccomp"] = seccomp_profile(powers.capabilities)
    taken = {mount["destination"] for mount in container.mounts}
    kernel = [mount for mount in _kernel_mounts(container) if mount["destination"] not in taken]
    spec = {
        "ociVersion": "1.0.2",
        "root": {"path": "rootfs", "readonly": powers.read_only_root},
        "process": _process(container),
        "mounts": sorted([*kernel, *container.mounts], key=lambda m: m["destination"].split("/")),
        "linux": linux,
    } | ({"hostname": container.hostname} if container.hostname else {})
    program, init = runtime.program, str(runtime.init) if container.uses_init else ""
    return Command(program, [str(program)], {}, Path("/"), container=spec, init=init)


def new_mount(destination: str, kind: str, *options: str) -> Json:
    return {"destination": destination, "type": kind, "source": kind, "options": list(options)}


def bind_mount(bind: Bind) -> Json:
    # Not recursive: what is mounted further down would stay writable.
    options = ("bind", "private", "nosuid", "nodev", "ro" if bind.read_only else "rw")
    return new_mount(str(bind.destination), "bind", *options) | {"source": str(bind.source)}


def _process(container: Container) -> Json:
    account = container.account
    sets = ["bounding"]
    if account.uid == 0 or container.keeps_capabilities:
        sets += ["permitted", "effective"]
    if account.uid != 0 and container.keeps_capabilities:
        sets += ["inheritable", "ambient"]  # Without these, only root keeps one across an exec.
    names = sorted(f"CAP_{name.upper()}" for name in container.powers.capabilities)
    return {
        "args": container.argv,
        "env": [f"{name}={value}" for name, value in container.env.items()],
        "cwd": str(container.work_dir),
        "terminal": container.has_terminal,
        "user": {"uid": account.uid, "gid": account.gids[0], "additionalGids": account.gids},
        "capabilities": dict.fromkeys(sets, names),
        "noNewPrivileges": container.powers.no_new_privileges,
    } | process_limits(container.limits)


def _namespaces(container: Container) -> list[dict[str, str]]:
    kinds = ("mount", "uts", "cgroup", "pid", "ipc")
    namespaces = [{"type": kind} for kind in kinds if kind not in container.powers.host_namespaces]
    if container.sandbox:
        namespaces.append({"type": "network", "path": str(container.sandbox.netns)})
    elif container.is_offline:
        namespaces.append({"type": "network"})
    return namespaces


def _kernel_mounts(container: Container) -> list[Json]:
    access = "rw" if container.powers.privileged else "ro"
    mounts = [
        new_mount("/proc", "proc", *INERT),
        new_mount("/sys", "sysfs", access, *INERT),
        new_mount("/sys/fs/cgroup", "cgroup", access, *INERT),  # Java and Go size themselves by it.
        new_mount("/dev", "tmpfs", "nosuid", "mode=755", "size=64k"),
        new_mount("/dev/pts", "devpts", "nosuid", "noexec", "newinstance", "ptmxmode=0666"),
    ]
    if "ipc" in container.powers.host_namespaces:
        return [*mounts, bind_mount(Bind(Path("/dev/shm"), Path("/dev/shm"), read_only=False))]
    size = [f"size={container.limits.shm_bytes}"] if container.limits.shm_bytes else []
    return [*mounts, new_mount("/dev/shm", "tmpfs", "mode=1777", *size, *INERT)]


def _device_rules(container: Container) -> list[Json]:
    """The runtime adds the harmless ones, such as /dev/null."""
    if container.powers.privileged:
        return [{"allow": True, "access": "rwm"}]
    given = ({"allow": True, "access": d.permissions} | _numbers(d) for d in container.devices)
    return [{"allow": False, "access": "rwm"}, *given]


def _device(device: DeviceFile) -> Json:
    status = device.status
    owner = {"fileMode": stat.S_IMODE(status.st_mode), "uid": status.st_uid, "gid": status.st_gid}
    return {"path": device.path} | _numbers(device) | owner


def _numbers(device: DeviceFile) -> Json:
    number, kind = device.status.st_rdev, "b" if stat.S_ISBLK(device.status.st_mode) else "c"
    return {"type": kind, "major": os.major(number), "minor": os.minor(number)}
