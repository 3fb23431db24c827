"""What a container's starter mounts in the bundle, for the runtime to find there.

It does so in a mount namespace that it leaves again. So the machine never sees these mounts, and
they go with the container's last process, whoever else has died.
"""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from roost import syscalls
from roost.keeper import namespaces
from roost.keeper.wire import Mount


def mount_in(bundle: Path, mount: Mount) -> None:
    """Raises OSError."""
    place, kind = bundle / mount.place, mount.kind.removeprefix("lasting-")
    try:
        if kind == "overlay":
            _overlay(place, [mount.source, *mount.options], lasts=kind != mount.kind)
        elif kind == "bind":
            _bind(place, mount.source)
        else:
            place.mkdir()
            syscalls.mount(mount.source, place, kind, options=",".join(mount.options))
    except OSError as error:
        # Without the options, which may hold a password.
        what = "the image's files" if kind == "overlay" else mount.source
        cause = _CAUSES.get((kind, error.errno)) or _CAUSES.get(("", error.errno))
        reason = (cause or error.strerror or "").format(kind=kind)
        raise OSError(error.errno, f"cannot mount {what}: {reason}") from None


_CAUSES: dict[tuple[str, int | None], str] = {
    ("", errno.ENODEV): "this node's kernel has no {kind} file system",
    ("bind", errno.ELOOP): "a link is in the way",
    ("overlay", errno.EINVAL): "the node's data folder needs a file system such as ext4 or XFS",
}


def _overlay(place: Path, folders: list[str], lasts: bool) -> None:
    with ExitStack() as stack:
        # By descriptor, since a comma or a colon in a path would be read as syntax.
        paths = [stack.enter_context(_without_links(each)) for each in folders]
        options = "lowerdir={},upperdir={},workdir={},index=off".format(*paths)
        try:
            # This ignores fsync, and spares each end the wait to sync the whole disk.
            unsynced = "" if lasts else ",volatile"
            syscalls.mount("overlay", place, "overlay", options=options + unsynced)
        except OSError as error:
            if error.errno != errno.EINVAL:  # As before Linux 5.10.
                raise
            syscalls.mount("overlay", place, "overlay", options=options)


def _bind(place: Path, source: str) -> None:
    with _without_links(source) as path:
        if Path(path).is_dir():
            place.mkdir()
        else:
            place.touch()
        namespaces.bind(path, str(place), recursive=True)


@contextmanager
def _without_links(path: str) -> Iterator[str]:
    """Another name for the file, which no running task can turn elsewhere by planting a link."""
    with ExitStack() as stack:
        reached = None
        for name in Path(path).parts:
            reached = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=reached)
            stack.callback(os.close, reached)
            if stat.S_ISLNK(os.fstat(reached).st_mode):
                raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
        yield f"/proc/self/fd/{reached}"
