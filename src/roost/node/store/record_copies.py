"""Files beside the store, from which a lost one is rebuilt: who the node is, and its allocations.

No server would repeat a node's identity. An allocation's copy is the last whole line of one file.
It is written only when a task moves to another phase or the like, so it may lack events and
verdicts of health, which the keeper and the checks tell again.

To replace a file makes the disk write it, and free the old one. So a line is added, unless the file
has grown long, or the job has changed and the old one's secrets must go.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from roost.host.data_folder import write_secret
from roost.model.job import Job
from roost.node.tasks.folders import make_folder, one_name
from roost.runner.records import AllocationRecord

FILE = "identity.json"
_DRAFT = ".draft"
_MOST_LINES = 8


class Identity(msgspec.Struct, frozen=True):
    id: str
    cluster_id: str = ""
    meta: dict[str, str | None] = {}  # What operators set while it ran.


def read_identity(data_dir: Path) -> Identity | None:
    """None if the file is missing or damaged. Raises OSError."""
    try:
        identity = msgspec.json.decode((data_dir / FILE).read_bytes(), type=Identity)
    except (FileNotFoundError, UnicodeError, msgspec.DecodeError):
        return None
    return identity if identity.id else None


def write_identity(data_dir: Path, identity: Identity) -> None:
    """It is synced. Raises OSError."""
    write_secret(data_dir / FILE, msgspec.json.encode(identity).decode())


class _Written(NamedTuple):
    job: Job
    milestones: object
    lines: int


class RecordCopies:
    """Its methods raise OSError."""

    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / "records"
        self._written: dict[str, _Written] = {}

    def read(self) -> list[AllocationRecord]:
        """Deletes those that a crash left unfinished."""
        make_folder(self._folder, 0o700)
        (self._folder / _DRAFT).unlink(missing_ok=True)
        records, self._written = [], {}
        for path in sorted(self._folder.iterdir()):
            lines = path.read_bytes().split(b"\n")
            if record := _last_whole(lines):
                records.append(record)
                self._written[record.id] = _Written(record.job, _milestones(record), len(lines))
            else:
                path.unlink()
        return records

    def write(self, records: Iterable[AllocationRecord]) -> None:
        for record in records:
            before, milestones = self._written.get(record.id), _milestones(record)
            if before and (before.job, before.milestones) == (record.job, milestones):
                continue
            path, line = self._folder / one_name(record.id), msgspec.json.encode(record)
            if before and before.job == record.job and before.lines < _MOST_LINES:
                with path.open("ab") as file:
                    file.write(b"\n" + line)  # The line before may be cut short.
                lines = before.lines + 1
            else:
                self._replace(path, line)
                lines = 1
            self._written[record.id] = _Written(record.job, milestones, lines)

    def _replace(self, path: Path, content: bytes) -> None:
        draft = self._folder / _DRAFT
        try:
            draft.write_bytes(content)
            draft.replace(path)
        except OSError:
            with suppress(OSError):
                draft.unlink()
            raise

    def delete(self, ids: Iterable[str]) -> None:
        for id in ids:
            (self._folder / one_name(id)).unlink(missing_ok=True)
            self._written.pop(id, None)


def _last_whole(lines: list[bytes]) -> AllocationRecord | None:
    for line in reversed(lines):
        with suppress(UnicodeError, msgspec.DecodeError):
            return msgspec.json.decode(line, type=AllocationRecord)
    return None


def _milestones(record: AllocationRecord) -> object:
    tasks = tuple((each.run, each.phase, each.image) for each in record.tasks.values())
    marks = (record.ending, record.attached, record.ready, record.unlisted, record.discarded)
    return tasks, marks
