"""What of the node's files a container sees, and where.

A mount point may lie in a folder that tasks write to. So it is reached one name at a time, and a
link on the way fails the task. One planted after that check is resolved by the runtime, inside the
container's root.
"""

import errno
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from roost.model.job import Task, VolumeMount
from roost.model.problem import quoted
from roost.model.volume import VolumeLease
from roost.node.drivers.driver import CannotStart, View
from roost.node.tasks.folders import TaskFolders, make_folder, opened_folder

INSIDE = TaskFolders(shared=Path("/alloc"), task=Path("/"))
_KERNEL_FOLDERS = ("dev", "proc", "sys")


@dataclass(frozen=True)
class Bind:
    source: Path
    destination: Path
    read_only: bool


def seen_inside(task: Task, on_node: View, inherited: Mapping[str, str]) -> View:
    places = {mount.volume: str(destination_of(mount)) for mount in task.volume_mounts}
    mounted = (lease for lease in on_node.volumes if lease.request in places)
    volumes = tuple(replace(lease, path=places[lease.request]) for lease in mounted)
    return View(INSIDE, volumes, inherited)


def folder_binds(folders: TaskFolders, with_tmp: bool) -> list[Bind]:
    places = {
        folders.shared: INSIDE.shared,
        folders.local: INSIDE.local,
        folders.secrets: INSIDE.secrets,
    } | ({folders.tmp: INSIDE.tmp} if with_tmp else {})
    for source in places:
        if source.is_symlink():
            raise OSError(errno.ENOTDIR, "a link is in the place of the folder", str(source))
    return [Bind(source, inside, read_only=False) for source, inside in places.items()]


def destination_of(mount: VolumeMount) -> Path:
    """A relative one starts at the root."""
    names = [name for name in mount.destination.split("/") if name not in ("", ".")]
    if not names or ".." in names or names[0] in _KERNEL_FOLDERS or "\0" in mount.destination:
        reason = (
            f"The volume {quoted(mount.volume)} cannot be mounted at {quoted(mount.destination)}; "
            'name a folder below /, without "..", and outside of /dev, /proc and /sys'
        )
        raise CannotStart("Failed Validation", reason)
    return Path("/", *names)


def volume_binds(task: Task, leases: Sequence[VolumeLease]) -> list[Bind]:
    """Each comes after those that it lies in."""
    by_request = {lease.request: lease for lease in leases}
    binds: dict[Path, Bind] = {}
    for mount in task.volume_mounts:
        lease, destination = by_request.get(mount.volume), destination_of(mount)
        if lease is None:
            reason = f"The group has no volume {quoted(mount.volume)} to mount"
            raise CannotStart("Failed Validation", reason)
        if destination in binds:
            reason = f"Two volumes are mounted at {quoted(str(destination))}"
            raise CannotStart("Failed Validation", reason)
        read_only = mount.read_only or lease.access == "read"
        binds[destination] = Bind(Path(lease.path).resolve(), destination, read_only)
    return [binds[destination] for destination in sorted(binds)]


def make_mount_point(destination: Path, earlier: Sequence[Bind], owner: tuple[int, int]) -> None:
    """Where it lies in an earlier mount. Elsewhere the runtime makes it."""
    outer = next((b for b in reversed(earlier) if destination.is_relative_to(b.destination)), None)
    if outer is None:
        return
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(opened_folder(outer.source))
            for name in destination.relative_to(outer.destination).parts:
                if not outer.read_only:
                    make_folder(name, 0o755, owner, folder)
                folder = stack.enter_context(opened_folder(name, folder))
        except FileNotFoundError:
            problem = f"there is no such folder, and {outer.destination} is read-only"
        except NotADirectoryError:
            problem = "a link or a file is in the way"
        else:
            return
    reason = f"Cannot mount a volume at {quoted(str(destination))}: {problem}"
    raise CannotStart("Setup Failure", reason)


def sightings(folder: Path, binds: Sequence[Bind]) -> list[Path]:
    """Where a folder of the node's would show through these mounts."""
    return [
        bind.destination / folder.relative_to(bind.source)
        for bind in binds
        if folder.is_relative_to(bind.source)
    ]
