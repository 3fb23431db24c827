"""The folders of a node's volumes: those that it is configured with, and DATA_DIR/volumes/ID.

A volume appears whole, with its owner and mode, and is on disk before it is reported. Repeating an
order does no harm. Deleting follows no link, and refuses while anything is mounted inside.

DATA_DIR/volumes.json is the server's account of the data here. It is apart from the node's store,
so that it outlasts the loss of that.
"""

import errno
import fcntl
import os
import stat
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from roost.host.data_folder import write_secret
from roost.host.errors import StartupError
from roost.model.messages import VolumeOrder, VolumeReport
from roost.model.node import ConfiguredVolume
from roost.model.problem import quoted
from roost.model.volume import NodeData, VolumeLease, VolumeSpec
from roost.node.tasks.folders import make_folder, one_name, opened_folder, remove_tree

_ID_PATTERN = "????????-????-????-????-????????????"  # There may be a lost+found too.


def configured_volumes(given: Mapping[str, ConfiguredVolume]) -> dict[str, ConfiguredVolume]:
    """With absolute paths, since tasks start elsewhere. Raises StartupError."""
    for name, volume in given.items():
        if not os.path.isdir(volume.path):  # noqa: PTH112 (Path("") would be a folder.)
            raise StartupError(
                f"the host volume {quoted(name)} needs a folder, and {volume.path!r} is none"
            )
    return {name: replace(v, path=str(Path(v.path).absolute())) for name, v in given.items()}


def give_to_first_user(leases: Iterable[VolumeLease], owner: tuple[int, int]) -> None:
    """A provisioned folder that is empty, and still the agent's, goes to the task's account."""
    for lease in leases:
        if lease.provisioned and lease.access != "read" and not lease.is_of_project:
            with opened_folder(lease.path) as folder, os.scandir(folder) as entries:
                if os.fstat(folder).st_uid == os.geteuid() and not any(entries):
                    os.fchown(folder, *owner)


def lock_file(folder: Path) -> Path:
    """Whatever fills the folder holds this, even if it outlives its agent."""
    return folder.with_name(f".{folder.name}.lock")


class VolumeFolders:
    def __init__(self, data_dir: Path) -> None:
        self._root = data_dir / "volumes"
        self._records = data_dir / "volumes.json"

    def path_of(self, volume_id: str) -> Path:
        """Raises OSError."""
        return self._root / one_name(volume_id)

    def remember(self, data: NodeData) -> None:
        """Call before acting on the assignments that came with it. It may block."""
        if data != self._recorded():
            write_secret(self._records, msgspec.json.encode(data).decode())

    def recall(self) -> NodeData:
        """For a Hello. Records that are damaged count as none, and the folders are still named."""
        found = (each for each in self._root.glob(_ID_PATTERN) if each.is_dir())
        return replace(self._recorded(), folders={each.name: str(each) for each in sorted(found)})

    def _recorded(self) -> NodeData:
        try:
            return msgspec.json.decode(self._records.read_bytes(), type=NodeData)
        except (OSError, UnicodeError, msgspec.DecodeError):
            return NodeData()

    def apply(self, order: VolumeOrder) -> VolumeReport:
        """It may block."""
        try:
            path = self.path_of(order.id)
            if order.order == "discard":
                return VolumeReport(order.id, "deleted" if _discard(path) else "kept", str(path))
            make_folder(self._root, 0o711)
            if order.order == "create":
                _create(path, order.spec)
            else:
                with suppress(FileNotFoundError), lock_file(path).open() as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX)  # What was filling it has been told to end.
                    lock_file(path).unlink()
                _delete(path)
            with opened_folder(self._root.resolve()) as root:
                os.fsync(root)
        except (OSError, OverflowError, RecursionError) as error:
            return VolumeReport(order.id, "failed", error=f"cannot {order.order} it: {error}")
        if order.order == "create":
            return VolumeReport(order.id, "created", str(path))
        return VolumeReport(order.id, "deleted")


def _create(path: Path, spec: VolumeSpec) -> None:
    with suppress(FileNotFoundError):
        if stat.S_ISDIR(path.lstat().st_mode):
            return
        raise OSError(errno.ENOTDIR, "something other than a folder is there", str(path))
    draft = path.with_name(f".{path.name}.new")
    with suppress(FileNotFoundError):
        draft.rmdir()
    draft.mkdir(0o700)
    try:
        with opened_folder(draft) as folder:
            _give(folder, spec)
        draft.rename(path)
    except (OSError, OverflowError):
        draft.rmdir()
        raise


def _give(folder: int, spec: VolumeSpec) -> None:
    try:
        os.fchown(folder, *(-1 if id is None else id for id in (spec.uid, spec.gid)))
    except PermissionError:
        raise OSError(errno.EPERM, "only an agent that is root may set this uid and gid") from None
    os.fchmod(folder, spec.mode)


def _discard(path: Path) -> bool:
    """Whether no folder is left. Only an empty one can go."""
    with suppress(OSError):
        path.rmdir()
    return not path.is_dir()


def _delete(path: Path) -> None:
    with suppress(FileNotFoundError):
        if not stat.S_ISDIR(path.lstat().st_mode):
            path.unlink()
            return
    if path.exists():
        remove_tree(path)
