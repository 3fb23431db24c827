"""Finds an OCI runtime that can work here. It starts no container, and so leaves nothing behind."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from roost.host.child_environment import child_environment
from roost.node.drivers.cgroups import Cgroups

_RUNTIMES = ("runc", "crun")
_ANSWER_S = 5
_CAP_SYS_ADMIN = 1 << 21
_MEMORY_REMEDY = (
    "; add cgroup_enable=memory to the kernel's command line, which on Raspberry Pi OS is "
    "/boot/firmware/cmdline.txt, and reboot"
)


@dataclass(frozen=True)
class Runtime:
    program: Path
    init: Path  # The `sleep` that the keeper makes process 1 of each container.
    relay: Path  # The `cat` that copies what a container writes to its terminal.
    cgroups: Cgroups


@dataclass(frozen=True)
class NoRuntime:
    reason: str


def find_runtime(cgroups: Cgroups, search_path: str) -> Runtime | NoRuntime:
    if os.geteuid() != 0:
        return NoRuntime("the node does not run as root")
    if not _may_make_namespaces():
        return NoRuntime("the node lacks the capability CAP_SYS_ADMIN")
    if missing := cgroups.missing_controllers():
        remedy = _MEMORY_REMEDY if "memory" in missing else ""
        return NoRuntime(f"{cgroups.root} has no controller for {', '.join(missing)}{remedy}")
    if not os.access(cgroups.hierarchy("memory"), os.W_OK):
        return NoRuntime(f"the cgroups in {cgroups.root} are read-only")
    init, relay = (shutil.which(name, path=os.defpath) for name in ("sleep", "cat"))
    if not (init and relay):
        return NoRuntime(f"there is no {'cat' if init else 'sleep'} in {os.defpath}")
    faults = []
    for name in _RUNTIMES:
        if program := shutil.which(name, path=search_path):
            if not (fault := _fault(name, program, cgroups)):
                return Runtime(Path(program).absolute(), Path(init), Path(relay), cgroups)
            faults.append(fault)
    return NoRuntime(", and ".join(faults) or "neither runc nor crun is installed")


def _may_make_namespaces() -> bool:
    held = Path("/proc/self/status").read_text().partition("CapEff:")[2].split()[0]
    return bool(int(held, 16) & _CAP_SYS_ADMIN)


def _fault(name: str, program: str, cgroups: Cgroups) -> str:
    if name == "crun" and cgroups.hybrid:
        return "crun refuses this machine's mix of cgroup v1 and v2, which runc accepts"
    try:
        subprocess.run(
            [program, "--version"],
            env=child_environment(),
            capture_output=True,
            timeout=_ANSWER_S,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return f"`{program} --version` fails"
    return ""
