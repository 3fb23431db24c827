"""Puts together the files that a container sees.

    containers/ALLOCATION/TASK/runs/RUN   what this run writes over the image, and its files in /etc
    containers/ALLOCATION/TASK/volumes    the image's own volumes, and those without a name
    named-volumes/NAMESPACE/NAME          a `mount` of a volume that has a name

No task can reach these folders. Every source that one could tamper with is mounted by the keeper,
which follows no link, and the runtime takes it from the bundle.
"""

import hashlib
import os
import re
import socket
from pathlib import Path

from roost.keeper import wire
from roost.model.allowances import Allowances, Need
from roost.model.container.mounts import Mount
from roost.model.problem import quoted
from roost.node.drivers.bundle import INERT, Json, bind_mount, new_mount
from roost.node.drivers.docker.host import allowed_path
from roost.node.drivers.docker.image_files import seed
from roost.node.drivers.driver import CannotStart
from roost.node.drivers.mounts import Bind
from roost.node.tasks.folders import TaskFolders, made_folders, make_folder, one_name

# mount(8) acts on these itself, and a file system would refuse them.
_MOUNT_FLAGS = ("noexec", "noatime", "nodiratime", "relatime")
_MOUNT_WORDS = (*_MOUNT_FLAGS, "ro", "rw", "nosuid", "nodev", "defaults", "_netdev", "nofail")
_SHARE_HOST = re.compile(r"//([^/]+)/|([^:/]+):/")


class FileSystem:
    """A later mount at the same place replaces an earlier one."""

    def __init__(self, image_root: Path, folders: TaskFolders, run: Path, root: wire.Mount) -> None:
        self._image_root, self._folders, self._run = image_root, folders, run
        self.staged = [root]
        self.of_node: list[Bind] = []
        self._mounts: dict[str, Json] = {}

    @property
    def mounts(self) -> list[Json]:
        return list(self._mounts.values())

    def has(self, target: str) -> bool:
        return target in self._mounts

    def add_file(self, target: str, content: str, read_only: bool) -> None:
        file = self._run / Path(target).name
        file.write_text(content)
        file.chmod(0o644)
        self._mounts[target] = bind_mount(Bind(file, Path(target), read_only))

    def add_tmpfs(self, target: str, *options: str, kind: str = "tmpfs") -> None:
        entry = new_mount(target, kind, *INERT, *options)
        if any(each.startswith("mode=") for each in options):
            # runc would give it the mode of the image's folder instead.
            flags = [each for each in options if "=" not in each]
            place = self._stage(kind, kind, *(each for each in options if "=" in each))
            entry = new_mount(target, "bind", "bind", *INERT, *flags) | {"source": place}
        self._mounts[target] = entry

    def add_bind(self, bind: Bind, is_seeded: bool = False) -> None:
        if is_seeded:
            seed(bind.source, self._image_root, str(bind.destination))
        place = self._stage("bind", str(bind.source))
        self._mounts[str(bind.destination)] = bind_mount(bind) | {"source": place}

    def add(self, mount: Mount, allowances: Allowances, named_volumes: Path) -> None:
        if mount.kind == "tmpfs":
            self.add_tmpfs(mount.target, *mount.options, *(["ro"] if mount.read_only else []))
        elif mount.kind == "host":
            self._add_host_path(mount, allowances)
        elif mount.kind == "remote":
            self._add_share(mount)
        else:
            is_task = mount.kind == "task"
            source = self._task_path(mount) if is_task else self._volume(mount, named_volumes)
            self.add_bind(Bind(source, Path(mount.target), mount.read_only), mount.is_seeded)

    def _stage(self, kind: str, source: str, *options: str) -> str:
        place = f"mount-{len(self.staged)}"
        self.staged.append(wire.Mount(place, kind, source, list(options)))
        return place

    def _volume(self, mount: Mount, named_volumes: Path) -> Path:
        if mount.source:
            make_folder(named_volumes.parent, 0o700)
            folder = named_volumes / one_name(mount.source)
        else:
            digest = hashlib.sha256(mount.target.encode()).hexdigest()[:12]
            folder = self._folders.private / "volumes" / f"{Path(mount.target).name[:40]}-{digest}"
        make_folder(folder.parent, 0o700)
        make_folder(folder, 0o755)
        return folder

    def _task_path(self, mount: Mount) -> Path:
        allocation = self._folders.task.parent
        path = Path(os.path.normpath(self._folders.task / mount.source))
        # A link that stays within the allocation is followed. The keeper refuses any other.
        if (real := Path(os.path.realpath(path))).is_relative_to(allocation):
            path = real
        if not os.path.lexists(path):
            if not mount.creates_source:
                raise _missing(f"The task has no file or folder {quoted(mount.source)}", mount)
            _make_folders(allocation, path, 0o777)
        return path

    def _add_host_path(self, mount: Mount, allowances: Allowances) -> None:
        source = allowed_path(Need("host-path", mount.source, mount.read_only), allowances)
        if not source.exists():
            need = Need("host-path", mount.source)
            if not (mount.creates_source and allowances.meet(need)):
                raise _missing(f"This node has no file or folder {quoted(mount.source)}", mount)
            _make_folders(Path("/"), source, 0o755)
        if mount.is_seeded and source.is_dir() and not mount.read_only:
            seed(source, self._image_root, mount.target)
        access = _read_only_throughout() if mount.read_only else ["rw"]
        entry = new_mount(mount.target, "bind", "rbind", mount.propagation, *access)
        self._mounts[mount.target] = entry | {"source": self._stage("bind", str(source))}
        self.of_node.append(Bind(source, Path(mount.target), mount.read_only))

    def _add_share(self, mount: Mount) -> None:
        options = [each for each in mount.options if each not in _MOUNT_WORDS]
        named = _SHARE_HOST.match(mount.source)
        hosts = [each.removeprefix("addr=") for each in options if each.startswith("addr=")]
        if host := next(iter(hosts), "") or (named and (named[1] or named[2])):
            options = [each for each in options if not each.startswith("addr=")]
            options.append(f"addr={_address_of(host)}")  # The kernel looks up no names.
        entry = bind_mount(Bind(Path(), Path(mount.target), mount.read_only))
        entry["options"] += [each for each in mount.options if each in _MOUNT_FLAGS]
        place = self._stage(mount.file_system, mount.source, *options)
        self._mounts[mount.target] = entry | {"source": place}


def _read_only_throughout() -> list[str]:
    """An older kernel leaves what is mounted further down writable, as it does for Docker."""
    release = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    return ["ro", "rro"] if release >= (5, 12) else ["ro"]


def _missing(what: str, mount: Mount) -> CannotStart:
    return CannotStart("Setup Failure", f"{what} to mount at {quoted(mount.target)}")


def _make_folders(top: Path, path: Path, mode: int) -> None:
    """Follows no link below `top`."""
    with made_folders(top, path.relative_to(top).parts, None, mode):
        pass


def _address_of(host: str) -> str:
    try:
        return str(socket.getaddrinfo(host, None)[0][4][0])
    except (OSError, UnicodeError):
        reason = f"This node finds no address for the file server {quoted(host)}"
        raise CannotStart("Setup Failure", reason) from None
