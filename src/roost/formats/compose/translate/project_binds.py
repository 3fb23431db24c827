"""What becomes of each file and folder that services bind from their project's folder.

- What is only read is a copy, which every replica gets.
- What a service may write is kept on its node, and seeded from the project. The folders inside it
  are parts of it, also for the services that only read them. It stays so when it gets `:ro`.
- What a node has at the project's own path stays a bind of that path.
"""

import hmac
import os
import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from roost.formats.compose.packing import CannotPack, Packed, named, pack
from roost.formats.compose.project import Project
from roost.formats.compose.translate.part import Part, Report
from roost.formats.compose.translate.placeholders import literal_config
from roost.model.allowances import lies_in
from roost.model.binds import FILE_SUFFIXES, may_hold_data, project_source

PLACEHOLDERS = {".gitkeep", ".gitignore", ".keep", ".DS_Store"}


class Standing(NamedTuple):
    """What only a cluster can tell of a bound path."""

    host_path: str = ""  # Nodes have it at this path.
    content: str | None = None  # What the stack seeds it with now.
    written_on: tuple[str, ...] = ()  # The nodes where a container has changed it.
    follows: bool = True  # On some node it would still take the project's edits.
    is_kept: bool = False  # By the server's records, a node may have data in it.
    silent_nodes: tuple[str, ...] = ()  # They may have data in it, and did not answer.


@dataclass
class Bound:
    storage: str  # As in a mount. Empty for a path of the node's.
    content: str = ""
    host_path: str = ""
    packed: Packed | None = None
    complaints: tuple[str, ...] = ()
    is_missing: bool = False


def sources(project: Project) -> dict[str, list[Part]]:
    """The mounts of each path that is bound, by its path from the project's folder."""
    found: dict[str, list[Part]] = {}
    for service in Report(project).root["services"]:
        for mount in service["volumes"]:
            if source := _source_of(mount):
                found.setdefault(source, []).append(mount)
    return dict(sorted(found.items(), key=lambda each: Path(each[0]).parts))


def _source_of(mount: Part) -> str:
    """Empty unless it is of the project. A path with a placeholder differs from node to node."""
    text, folder = mount["source"].text, mount.report.project.folder
    is_plain = mount["type"].text == "bind" and "{{" not in text and "${" not in text
    if not (is_plain and may_hold_data(text) and folder.name and Path(text).is_relative_to(folder)):
        return ""
    source = os.path.relpath(text, folder)
    return "" if Path(source).parts[:1] == ("..",) else source


def _lies_in(source: str, other: str) -> bool:
    return other == "." or lies_in(source, (other,))


@dataclass
class ProjectBinds:
    project: Project
    key: bytes = field(default=b"", repr=False)
    standings: Mapping[str, Standing] | None = None  # None away from a cluster.
    bound: dict[str, Bound] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        mounts = self._mounts = sources(self.project)
        changed = [name for name, users in mounts.items() if not all(u["read_only"] for u in users)]
        for source, users in mounts.items():  # Each comes after those that it lies in.
            overlaps = any(_lies_in(source, each) or _lies_in(each, source) for each in changed)
            was_data = self.standing(source).is_kept and not overlaps  # Before it got `:ro`.
            if (source in changed or was_data) and not self._holder(source):
                self.bound[source] = self._writable(source, users)
        written = list(self.bound)
        for source in mounts:
            if not self._holder(source):
                self.bound[source] = self._read_only(source, written)

    def standing(self, source: str) -> Standing:
        return (self.standings or {}).get(source, Standing())

    def host_path(self, mount: Part) -> str | None:
        """The node's path that it binds, or None if its files come with the deploy."""
        if not (source := _source_of(mount)):
            return mount["source"].text
        holder = self._holder(source)
        if path := self.bound[holder].host_path:
            return posixpath.normpath(posixpath.join(path, os.path.relpath(source, holder)))
        return None

    def mounts(self, mount: Part) -> Iterator[dict[str, Any]]:
        """Its own, and one for each writable path inside a copy."""
        source, target = _source_of(mount), mount["target"].text
        holder = self._holder(source)
        bound = self.bound[holder]
        for complaint in bound.complaints:
            if bound.is_missing and self.standings is None:  # A check may run anywhere.
                mount.need(f"{complaint}; a deploy will need it")
            else:
                mount.error(complaint)
        yield self._mount(holder, target, bool(mount["read_only"]), source)
        service = mount.root["services"][str(mount.path[1])]
        taken = {each["target"].text for each in service["volumes"]}
        for inner, other in self.bound.items() if bound.storage == "copy" else ():
            place = posixpath.join(target, os.path.relpath(inner, source))
            if other.storage == "sticky" and _lies_in(inner, source) and place not in taken:
                yield self._mount(inner, place, True, inner)

    def _mount(self, holder: str, target: str, read_only: bool, source: str) -> dict[str, Any]:
        bound = self.bound[holder]
        options = {"storage": bound.storage, "content": bound.content}
        options["subpath"] = "" if source == holder else os.path.relpath(source, holder)
        return {
            "type": "project",
            "source": project_source(self.project.name, holder),
            "target": literal_config(target),
            "readonly": read_only,
            "project_options": {key: value for key, value in options.items() if value},
        }

    def _holder(self, source: str) -> str:
        """The bound path whose files it shows, if any yet."""
        if source in self.bound:
            return source
        is_read = all(each["read_only"] for each in self._mounts[source])
        if is_read and os.path.isfile(self.project.folder / source):  # noqa: PTH113 (It may raise.)
            return ""
        shared = (name for name, each in self.bound.items() if each.storage != "copy")
        return next((each for each in shared if _lies_in(source, each)), "")

    def _writable(self, source: str, users: list[Part]) -> Bound:
        standing, path = self.standing(source), self.project.folder / source
        if standing.host_path:
            return Bound("", host_path=standing.host_path)
        if standing.silent_nodes and not standing.is_kept:
            where = f"{', '.join(standing.silent_nodes)}, which did not answer"
            complaint = f"{named(source)} may hold data on {where}; deploy again"
            return Bound("sticky", complaints=(complaint,))
        bound = self._packed("sticky", source, [])
        makes = all(
            u["bind"].is_set and u["bind"]["create_host_path"].value is not False for u in users
        )
        if bound.is_missing and makes and path.suffix not in FILE_SUFFIXES:
            bound = Bound("sticky")
        if not standing.follows:  # A new seed would only restart its users.
            bound.content = bound.content if standing.content is None else standing.content
            bound.complaints = ()
        return bound

    def _read_only(self, source: str, written: list[str]) -> Bound:
        inside = [each for each in written if _lies_in(each, source)]
        bound, on_node = self._packed("copy", source, inside), self.standing(source).host_path
        is_empty = bound.packed is None or not _has_content(bound.packed)
        if any(self.bound[each].host_path for each in inside):
            return Bound("", host_path=on_node or str(self.project.folder / source))
        return Bound("", host_path=on_node) if on_node and is_empty else bound

    def _packed(self, storage: str, source: str, hollow: list[str]) -> Bound:
        folder, salt = self.project.folder, hmac.digest(self.key, b"project files", "sha256")
        if not (hollow or os.path.lexists(folder / source)):
            complaint = f"{named(source)} is not in the project's folder"
            return Bound(storage, complaints=(complaint,), is_missing=True)
        try:
            packed = pack(folder, source, salt, hollow)
        except CannotPack as error:
            return Bound(storage, complaints=error.args)
        if storage != "copy" and not _has_content(packed):  # A database wants an empty folder.
            packed = packed.top_alone(salt)
        return Bound(storage, packed.digest, packed=packed)


def _has_content(packed: Packed) -> bool:
    top, *rest = packed.entries
    return top.kind == "file" or any(os.fsdecode(each.path) not in PLACEHOLDERS for each in rest)
