"""An artifact's files, folders and links, before any of them is put in place.

The tree exists only in memory, and the files' contents lie under names of our own. So no name or
link that an archive chose is ever followed.
"""

import fnmatch
from dataclasses import dataclass
from pathlib import Path

from roost.node.artifacts import ArtifactError
from roost.node.artifacts.budget import Budget

Steps = tuple[str, ...]

MAX_PATH_LENGTH = 4096
_MAX_DEPTH = 100


@dataclass(frozen=True)
class File:
    content: Path
    mode: int = 0o644


@dataclass(frozen=True)
class Folder:
    mode: int = 0o755


@dataclass(frozen=True)
class Symlink:
    target: str


Entry = File | Folder | Symlink
Entries = dict[Steps, Entry]
"""A folder comes before what is in it."""


class Tree:
    def __init__(self, budget: Budget) -> None:
        self.entries: Entries = {}
        self._budget = budget
        self._added = 0

    def add(self, name: str, entry: Entry) -> None:
        """Of two files with one name the later wins, as with `tar`."""
        steps = steps_of(name)
        for depth in range(1, len(steps)):
            if not isinstance(self.entries.get(steps[:depth]), Folder):
                self._put(steps[:depth], Folder())
        self._put(steps, entry)

    def _put(self, steps: Steps, entry: Entry) -> None:
        self._added += 1
        self._budget.check_entries(self._added)
        known = self.entries.get(steps, entry) if steps else Folder()
        if isinstance(known, Folder) != isinstance(entry, Folder):
            raise ArtifactError(f"it has {shown(steps)} both as a folder and as a file or link")
        if steps:
            self.entries[steps] = entry


def steps_of(name: str) -> Steps:
    steps = tuple(step for step in name.split("/") if step not in ("", "."))
    if len(name) > MAX_PATH_LENGTH or len(steps) > _MAX_DEPTH or "\0" in name:
        raise ArtifactError(f"the path {name[:80]!r} is too long, too deep, or holds a NUL")
    if name.startswith("/") or ".." in steps:
        raise ArtifactError(f"the path {name!r} leads out of the artifact")
    return steps


def shown(steps: Steps) -> str:
    return repr("/".join(steps))


def below(entries: Entries, subdir: str) -> Entries:
    """What is in the one folder that the pattern `subdir` matches, or the one file that it does."""
    if not (pattern := steps_of(subdir)):
        return entries
    matches = [
        steps
        for steps in entries
        if len(steps) == len(pattern) and all(map(fnmatch.fnmatchcase, steps, pattern))
    ]
    if len(matches) != 1:
        raise ArtifactError(f"//{subdir} must match one path in it, and matches {len(matches)}")
    top, depth = matches[0], len(pattern)
    if not isinstance(entries[top], Folder):
        return {top[-1:]: entries[top]}
    return {
        steps[depth:]: entry
        for steps, entry in entries.items()
        if steps[:depth] == top and steps != top
    }
