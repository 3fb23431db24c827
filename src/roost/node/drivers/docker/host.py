"""What a container takes of the node itself, as far as the node's operator allows."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from roost.model.allowances import PUBLIC_PATHS, Allowances, Need
from roost.model.container.capabilities import CAPABILITIES
from roost.model.container.mounts import Mount
from roost.model.container.settings import Powers
from roost.model.problem import quoted
from roost.node.drivers.bundle import DeviceFile
from roost.node.drivers.driver import CannotStart

# Each container has its own of these.
_OWN_DEVICES = ("/dev/console", "/dev/ptmx", "/dev/pts", "/dev/shm", "/dev/mqueue")


def check_needs(needs: Iterable[Need], allowances: Allowances) -> None:
    if flags := " ".join(dict.fromkeys(need.flag for need in needs if not allowances.meet(need))):
        reason = f"The task needs a node that was started with {ascii(flags)[1:-1]}"
        raise CannotStart("Driver Failure", reason)


def allowed_path(need: Need, allowances: Allowances) -> Path:
    """The path with its links followed, which must not lead out of what is allowed."""
    real = os.path.realpath(need.what)
    if need.is_public:  # Wherever the system's own links lead.
        return Path(real)
    fields = ("devices", "host_paths", "read_only_host_paths")
    # The operator's own paths may be links. A container may have put one at an adopted path.
    adopted = {path for paths in allowances.adopted.values() for path in paths}
    resolved = {
        name: tuple(p if p in adopted else os.path.realpath(p) for p in getattr(allowances, name))
        for name in fields
    }
    if not replace(allowances, **resolved).meet(need._replace(what=real)):
        reason = f"{quoted(need.what)} leads to {quoted(real)}, which this node does not allow"
        raise CannotStart("Driver Failure", reason)
    return Path(real)


def is_absent(mount: Mount) -> bool:
    """Some systems have no /etc/timezone, say. The container then keeps its image's."""
    is_public = mount.kind == "host" and mount.read_only and mount.source in PUBLIC_PATHS
    return is_public and not Path(mount.source).exists()


def device_files(powers: Powers, allowances: Allowances) -> list[DeviceFile]:
    """A folder stands for the devices in it."""
    files = {}
    if powers.privileged:
        files = {each.path: each for each in _devices_in(Path("/dev"), Path("/dev"), "rwm")}
    for device in powers.devices:
        source = allowed_path(Need("device", device.source), allowances)
        found = list(_devices_in(source, Path(device.target), device.permissions))
        if not found:
            raise CannotStart("Driver Failure", f"This node has no device {quoted(device.source)}")
        files |= {each.path: each for each in found}
    return list(files.values())


def grantable(capabilities: frozenset[str]) -> frozenset[str]:
    """Without those that the kernel or the node's own confinement lacks."""
    held = int(Path("/proc/self/status").read_text().partition("CapBnd:")[2].split()[0], 16)
    return capabilities & {name for bit, name in enumerate(CAPABILITIES) if held >> bit & 1}


def _devices_in(source: Path, target: Path, permissions: str) -> Iterator[DeviceFile]:
    with suppress(FileNotFoundError, NotADirectoryError):
        status = source.lstat()
        if stat.S_ISCHR(status.st_mode) or stat.S_ISBLK(status.st_mode):
            yield DeviceFile(str(target), status, permissions)
        elif stat.S_ISDIR(status.st_mode):
            for entry in source.iterdir():
                if str(entry) not in _OWN_DEVICES:
                    yield from _devices_in(entry, target / entry.name, permissions)
