"""What a service's binds must find on its node, judged by the machine that has the project.

A node makes a bind's missing source as an empty folder. That suits new data, but a service would
take it for its init script, its site or its old data, and run without them.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from roost.formats.compose.translate.part import Part
from roost.formats.compose.translate.project_binds import PLACEHOLDERS


def bind_sources(service: Part, carried: set[str]) -> dict[str, str]:
    """By target. Without those that are `carried`, or that this machine knows nothing of."""
    kinds = {mount["target"].text: _kind(mount) for mount in _binds(service)}
    return {
        target: kind for target, kind in sorted(kinds.items()) if kind and target not in carried
    }


def _binds(service: Part) -> Iterator[Part]:
    return (each for each in service["volumes"] if each["type"].text == "bind")


def _kind(mount: Part) -> str:
    source = Path(mount["source"].text)
    if os.path.isfile(source):  # noqa: PTH113 (Path.is_file raises where it may not look.)
        return "file"
    if os.path.isdir(source) and _is_of_project(source, mount):  # noqa: PTH112
        return "folder" if _has_content(source) else "new"
    return "new" if mount["read_only"] and _is_written_by_a_service(source, mount.root) else ""


def _is_of_project(source: Path, mount: Part) -> bool:
    """With `../shared` and the like. Any other folder is the node's, and only shares a name."""
    folder = mount.report.project.folder
    return source.is_relative_to(folder.parent if len(folder.parts) > 2 else folder)


def _has_content(folder: Path) -> bool:
    try:
        return any(each.name not in PLACEHOLDERS for each in folder.iterdir())
    except OSError:  # Such as a database's, which only its own user may list.
        return True


def _is_written_by_a_service(source: Path, root: Part) -> bool:
    """Its reader may then be the first to start."""
    binds = (each for service in root["services"] for each in _binds(service))
    written = (Path(each["source"].text) for each in binds if not each["read_only"])
    return any(source.is_relative_to(each) or each.is_relative_to(source) for each in written)
