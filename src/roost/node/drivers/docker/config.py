"""Reads a task's `config`. Validation has seen it, but not with its references filled in."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from roost.model.container.fields import Fields
from roost.model.container.settings import read_pull
from roost.model.problem import quoted
from roost.model.record import SECOND
from roost.node.drivers.driver import CannotStart
from roost.node.tasks.folders import TaskFolders

if TYPE_CHECKING:
    from roost.node.images import ImageRequest

T = TypeVar("T")


def read_config(config: dict[str, Any], read: Callable[[Fields], T]) -> T:
    """Raises CannotStart."""
    fields = Fields(config, is_filled=True)
    settings = read(fields)
    for path, complaint, is_fatal in fields.complaints:
        if is_fatal:
            steps = (f".{step}" if isinstance(step, str) else f"[{step}]" for step in path)
            raise CannotStart("Failed Validation", f"The config{''.join(steps)} {complaint}")
    return settings


def image_request(config: dict[str, Any], folders: TaskFolders) -> "ImageRequest":
    """Only the settings that say what to fetch need to be filled in. Raises CannotStart."""
    from roost.node.images import ImageRequest, Login  # A node without images never loads these.

    pull = read_config(config, read_pull)
    return ImageRequest(
        name=pull.image,
        platform=pull.platform,
        force_pull=pull.force,
        login=Login(pull.username, pull.password) if pull.username or pull.password else None,
        auth_soft_fail=pull.soft_fail,
        archive=_archive(pull.archive, folders) if pull.archive else None,
        timeout_s=pull.timeout_ns / SECOND,
    )


def _archive(name: str, folders: TaskFolders) -> Path:
    path, local = (folders.local / name).resolve(), folders.task.resolve() / folders.local.name
    if not (path.is_relative_to(local) and path.is_file()):
        reason = f"There is no file {quoted(name)} in the task's local folder to load an image from"
        raise CannotStart("Driver Failure", reason)
    return path
