"""Writes a dispatched job's payload into a task's folder, following no link on the way."""

import base64
import os
import posixpath
from contextlib import suppress

from roost.model.problem import quoted
from roost.node.drivers.driver import CannotStart
from roost.node.tasks.folders import TaskFolders, made_folders


def write_payload(
    payload: str, file: str, folders: TaskFolders, owner: tuple[int, int] | None
) -> None:
    """`file` is relative to `local/`. Raises CannotStart and OSError."""
    *parents, name = parts = posixpath.normpath(f"local/{file}").split("/")
    if parts[0] in (".", ".."):
        reason = f"The dispatch_payload's file {quoted(file)} is not inside the task's folder"
        raise CannotStart("Failed Validation", reason)
    with made_folders(folders.task, parents, owner) as folder:
        with suppress(FileNotFoundError):
            os.unlink(name, dir_fd=folder)
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with os.fdopen(os.open(name, flags, 0o644, dir_fd=folder), "wb") as written:
            os.fchmod(written.fileno(), 0o644)  # Whatever the umask.
            os.fchown(written.fileno(), *owner or (-1, -1))
            written.write(base64.b64decode(payload))
