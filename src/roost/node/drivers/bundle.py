"""Describes a container to an OCI runtime. Nothing here depends on where its files come from.

Its root is an empty, read-only folder that holds the mounts. The keeper writes the bundle, and
adds the cgroup's path and the init's namespace.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from roost.model.job import Resources
from roost.node.drivers.driver import Account, Command
from roost.node.drivers.mounts import Bind
from roost.node.drivers.runtime import Runtime
from roost.node.sandbox import Sandbox

MAX_PROCESSES = 4096  # Threads count too.

_FEWEST_SHARES, _MOST_SHARES = 2, 2**18
_INERT = ("nosuid", "noexec", "nodev")
_READ_ONLY = ("/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger")
_HIDDEN = (
    *("/proc/acpi", "/proc/kcore", "/proc/keys", "/proc/latency_stats", "/proc/sched_debug"),
    *("/proc/scsi", "/proc/timer_list", "/sys/devices/virtual/powercap", "/sys/firmware"),
)
_INIT = "/proc/1"  # It is outside, so it would show the node's mounts and connections.


@dataclass(frozen=True)
class Container:
    argv: list[str]
    env: dict[str, str]
    work_dir: Path
    account: Account
    capabilities: list[str]
    resources: Resources
    binds: list[Bind]  # Each after those that it lies in.
    hidden: list[Path]
    sandbox: Sandbox | None  # None is the node's network.
    own_processes: bool
    own_ipc: bool


def container_command(container: Container, runtime: Runtime) -> Command:
    spec = {
        "ociVersion": "1.0.2",
        "root": {"path": "rootfs", "readonly": True},
        "process": _process(container),
        "mounts": [*_kernel_mounts(container), *map(_bind_mount, container.binds)],
        "linux": {
            "namespaces": _namespaces(container),
            "resources": _limits(container.resources, runtime.cgroups.limits_swap),
            # On cgroup v1, the mount's own "ro" covers only some of these, with either runtime.
            "readonlyPaths": [*_READ_ONLY, *map(str, runtime.cgroups.mount_points())],
            "maskedPaths": [
                *_HIDDEN,
                *([_INIT] if container.own_processes else []),
                *map(str, container.hidden),
            ],
        },
    } | ({"hostname": container.sandbox.hostname} if container.sandbox else {})
    program = runtime.program
    return Command(program, [str(program)], {}, Path("/"), container=spec, init=str(runtime.init))


def _process(container: Container) -> dict[str, Any]:
    account = container.account
    sets = ["bounding", "permitted", "effective"]
    if account.uid != 0:  # Without these, only root keeps a capability when it runs a program.
        sets += ["inheritable", "ambient"]
    return {
        "args": container.argv,
        "env": [f"{name}={value}" for name, value in container.env.items()],
        "cwd": str(container.work_dir),
        "user": {"uid": account.uid, "gid": account.gids[0], "additionalGids": account.gids},
        "capabilities": dict.fromkeys(sets, container.capabilities),
        "noNewPrivileges": True,
    }


def _namespaces(container: Container) -> list[dict[str, str]]:
    own = {
        "mount": True,
        "uts": True,
        "cgroup": True,
        "pid": container.own_processes,
        "ipc": container.own_ipc,
    }
    namespaces = [{"type": kind} for kind, wanted in own.items() if wanted]
    if container.sandbox:
        namespaces.append({"type": "network", "path": str(container.sandbox.netns)})
    return namespaces


def _limits(resources: Resources, limits_swap: bool) -> dict[str, Any]:
    """In the terms of cgroup v1, which the runtime translates for v2."""
    memory_bytes = resources.memory_mb * 2**20
    # "swap" limits the sum of both, so this leaves none.
    no_swap = {"swap": memory_bytes} if limits_swap else {"swappiness": 0}
    return {
        "memory": {"limit": memory_bytes, **no_swap},
        "cpu": {"shares": min(max(resources.cpu, _FEWEST_SHARES), _MOST_SHARES)},
        "pids": {"limit": MAX_PROCESSES},
        # The runtime adds the harmless ones, such as /dev/null.
        "devices": [{"allow": False, "access": "rwm"}],
    }


def _kernel_mounts(container: Container) -> list[dict[str, Any]]:
    mounts = [
        _mount("/proc", "proc", *_INERT),
        _mount("/sys", "sysfs", "ro", *_INERT),
        _mount("/sys/fs/cgroup", "cgroup", "ro", *_INERT),  # Java and Go size themselves by it.
        _mount("/dev", "tmpfs", "nosuid", "mode=755", "size=64k"),
        _mount("/dev/pts", "devpts", "nosuid", "noexec", "newinstance", "ptmxmode=0666"),
    ]
    if not container.own_ipc:
        return [*mounts, _bind_mount(Bind(Path("/dev/shm"), Path("/dev/shm"), read_only=False))]
    return [*mounts, _mount("/dev/shm", "tmpfs", "mode=1777", *_INERT)]


def _mount(destination: str, kind: str, *options: str) -> dict[str, Any]:
    return {"destination": destination, "type": kind, "source": kind, "options": list(options)}


def _bind_mount(bind: Bind) -> dict[str, Any]:
    # Not recursive: what is mounted further down would stay writable.
    options = ("bind", "private", "nosuid", "nodev", "ro" if bind.read_only else "rw")
    return _mount(str(bind.destination), "bind", *options) | {"source": str(bind.source)}
