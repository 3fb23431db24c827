"""Keeps a stack's container from starting on an empty folder in the place of a project's files."""

import json
from pathlib import Path

from roost.model.binds import FILE_SUFFIXES
from roost.model.container.mounts import Mount
from roost.model.problem import quoted
from roost.node.drivers.driver import CannotStart

_NOT_COPIED = "Only the project's own folder is sent to nodes: copy it to that path on this node"


def check_source(mount: Mount, expected: str, node: str, is_first_start: bool) -> None:
    """`expected` is as in the task's `bind_sources`. Raises CannotStart.

    A folder that is there is doubted only at the first start. Later, its container may have
    emptied it.
    """
    source = Path(mount.source)
    is_missing, is_folder = not source.exists(), is_first_start and source.is_dir()
    is_empty = is_folder and not any(source.iterdir())
    if not expected and (is_missing or is_empty) and source.suffix in FILE_SUFFIXES:
        expected = "file"
    if expected == "file" and (is_missing or is_folder):
        remedy = f"{_NOT_COPIED}, or list it under `configs`"
        if is_folder:
            remedy = f"A folder is in its place, so remove that. {remedy}"
        raise _lacks(node, "has no file", mount, remedy)
    if expected == "folder" and (is_missing or is_empty):
        remedy = f"{_NOT_COPIED}. To start with an empty one, move the project's folder aside"
        raise _lacks(node, "has no folder" if is_missing else "has nothing in", mount, remedy)
    if not expected and is_missing and mount.read_only:
        remedy = "It is read-only, so an empty one is not made: put it on this node"
        raise _lacks(node, "has no file or folder", mount, remedy)


def _lacks(node: str, what: str, mount: Mount, remedy: str) -> CannotStart:
    whole = json.dumps(mount.source)  # `quoted` would cut a long path's end off.
    cause = f"The node {quoted(node)} {what} {whole} to mount at {quoted(mount.target)}"
    return CannotStart("Setup Failure", f"{cause}. {remedy}, and deploy again")
