"""Which of the paths that a stack would bind hold data on this node already."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from roost.model.allowances import Allowances, Need
from roost.model.binds import project_volume_name
from roost.model.volume import KEPT
from roost.node.drivers.docker.host import allowed_path
from roost.node.drivers.driver import CannotStart
from roost.node.project_data import ProjectData
from roost.node.volumes.folders import VolumeFolders


def paths_with_data(
    paths: Iterable[str], allowances: Allowances, data_dir: Path
) -> tuple[str, ...]:
    """It looks only where a container could write. It may block."""
    found = []
    for each in paths:
        with suppress(CannotStart, OSError, ValueError):
            if _is_written(each, data_dir) if each.startswith(KEPT) else _is_full(each, allowances):
                found.append(each)
    return tuple(found)


def _is_written(kept: str, data_dir: Path) -> bool:
    namespace, _, source = kept.removeprefix(KEPT).partition("/")
    folders, name = VolumeFolders(data_dir), project_volume_name(source)
    return any(
        ProjectData(folders.path_of(each.id), source).is_written()
        for each in folders.recall().volumes
        if each.has_data and (each.spec.namespace, each.spec.name) == (namespace, name)
    )


def _is_full(host_path: str, allowances: Allowances) -> bool:
    path = allowed_path(Need("host-path", host_path), allowances)
    return path.is_file() or any(child.name != "lost+found" for child in path.iterdir())
