"""Puts an artifact into the task's folder, or the one that the allocation's tasks share.

Tasks may be at work in those, and the agent may be root. So each folder is opened from its parent,
no link is followed, and a file arrives by a rename, which replaces whatever has its name.
"""

import os
import posixpath
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from roost.node.artifacts import ArtifactError
from roost.node.artifacts.budget import Budget
from roost.node.artifacts.tree import (
    MAX_PATH_LENGTH,
    Entries,
    File,
    Folder,
    Steps,
    Symlink,
    shown,
    steps_of,
)
from roost.node.tasks.folders import TaskFolders, made_folders, make_folder, opened_folder

Owner = tuple[int, int] | None


@dataclass(frozen=True)
class Destination:
    root: Path
    steps: Steps


def parse_destination(text: str, folders: TaskFolders) -> Destination:
    """A path is taken as an `exec` task sees it: `/` is its folder, and `alloc` the shared one."""
    path = PurePosixPath(text)
    for root, name in ((folders.task, "."), (folders.shared, "alloc")):
        if path.is_relative_to(root):
            path = name / path.relative_to(root)
    match posixpath.normpath(str(path).lstrip("/")).split("/"):
        case ["alloc", *rest] | ["..", "alloc", *rest]:
            return Destination(folders.shared, steps_of("/".join(rest)))
        case ["..", *_]:
            raise ArtifactError(f"its destination {text!r} is outside the task's folder")
        case steps:
            return Destination(folders.task, steps_of("/".join(steps)))


def install(
    entries: Entries, destination: Destination, owner: Owner, staging: Path, budget: Budget
) -> None:
    placed = {destination.steps + steps: entry for steps, entry in entries.items()}
    for steps, entry in placed.items():
        if isinstance(entry, Symlink):
            _check_link(steps, entry.target)
    for steps, entry in (placed or {destination.steps: Folder()}).items():
        budget.check_wanted()
        try:
            if isinstance(entry, Folder):
                _make_folder(destination.root, steps, entry.mode, owner)
                continue
            staged = _staged(entry, owner, staging)
            with made_folders(destination.root, steps[:-1], owner) as parent:
                os.rename(staged, steps[-1], dst_dir_fd=parent)
        except NotADirectoryError:
            raise ArtifactError(f"a link or a file is in the way of {shown(steps)}") from None
        except IsADirectoryError:
            raise ArtifactError(f"a folder is in the way of the file {shown(steps)}") from None


def _check_link(steps: Steps, target: str) -> None:
    """After a name, which may itself be a link, `..` could lead anywhere."""
    parts = PurePosixPath(target).parts
    ups = parts.count("..")
    if not target or "\0" in target or len(target) > MAX_PATH_LENGTH:
        raise ArtifactError(f"the link {shown(steps)} has no valid target")
    if target.startswith("/") or ".." in parts[ups:] or ups >= len(steps):
        raise ArtifactError(f"the link {shown(steps)} to {target!r} may leave the task's folder")


def _staged(entry: File | Symlink, owner: Owner, staging: Path) -> Path:
    if isinstance(entry, File):
        path = entry.content
        path.chmod(entry.mode & 0o777)
    else:
        path = staging / "link"
        path.symlink_to(entry.target)
    if owner:
        os.chown(path, *owner, follow_symlinks=False)
    return path


def _make_folder(root: Path, steps: Steps, mode: int, owner: Owner) -> None:
    """Only the last step gets `mode`."""
    with made_folders(root, steps[:-1], owner) as parent:
        for name in steps[-1:]:
            make_folder(name, mode & 0o777 | 0o700, owner, parent)
            with opened_folder(name, parent):  # Raises if a link or a file has that name.
                pass
