"""Files beside the store, from which a lost one is rebuilt: who the node is, and its allocations.

No server would repeat a node's identity. An allocation's copy is one file, replaced whole. It is
written only when a task moves to another phase or the like, so it may lack events and verdicts of
health, which the keeper and the checks tell again.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from roost.host.data_folder import write_secret
from roost.node.tasks.folders import make_folder, one_name
from roost.runner.records import AllocationRecord

FILE = "identity.json"


_DRAFT = ".draft"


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


class RecordCopies:
    """Its methods raise OSError."""

    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / "records"
        self._written: dict[str, object] = {}

    def read(self) -> list[AllocationRecord]:
        """Deletes those that a crash left unfinished."""
        make_folder(self._folder, 0o700)
        (self._folder / _DRAFT).unlink(missing_ok=True)
        records = []
        for path in sorted(self._folder.iterdir()):
            try:
                records.append(msgspec.json.decode(path.read_bytes(), type=AllocationRecord))
            except (UnicodeError, msgspec.DecodeError):
                path.unlink()
        self._written = {record.id: _milestones(record) for record in records}
        return records

    def write(self, records: Iterable[AllocationRecord]) -> None:
        draft = self._folder / _DRAFT
        for record in records:
            if (milestones := _milestones(record)) != self._written.get(record.id):
                try:
                    draft.write_bytes(msgspec.json.encode(record))
                    draft.replace(self._folder / one_name(record.id))
                except OSError:
                    with suppress(OSError):
                        draft.unlink()
                    raise
                self._written[record.id] = milestones

    def delete(self, ids: Iterable[str]) -> None:
        for id in ids:
            (self._folder / one_name(id)).unlink(missing_ok=True)
            self._written.pop(id, None)


def _milestones(record: AllocationRecord) -> object:
    tasks = tuple((each.run, each.phase, each.image) for each in record.tasks.values())
    marks = (record.ending, record.attached, record.ready, record.unlisted, record.discarded)
    return record.job, tasks, marks
