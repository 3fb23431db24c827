"""What the keeper writes down about each run, for the next keeper: one small file a run.

A file is replaced whole, so no crash of a process tears it. None is synced, since whatever could
lose it also ends the run; a file that a power cut left unreadable counts as missing.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from roost.keeper.wire import Limit, Start, Status, decode, encode
from roost.syscalls import swap_files

FORMAT = 4
STREAMS = ("stdout", "stderr")


class NewerFormat(Exception):
    pass


class RunRecord(NamedTuple):
    status: Status
    # With the pid, these two name one process for ever.
    boot_id: str
    start_ticks: int
    log_prefix: str
    max_files: int
    max_file_bytes: int
    limit: Limit | None = None
    cgroup: str = ""  # Only a container has one.
    stops_main_alone: bool = False


class Records:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = folder

    def pipe(self, run: str, stream: str) -> Path:
        return self._folder / f"{run}.{stream}"

    def bundle(self, run: str) -> Path:
        return self._folder / f"{run}.bundle"

    def delete_bundle(self, run: str) -> None:
        """Its mount points are empty from outside the container, and no task can write to it."""
        with suppress(OSError):
            _delete_tree(self.bundle(run))

    def save(self, record: RunRecord) -> None:
        fields = record._asdict() | {"status": record.status._asdict(), "format": FORMAT}
        draft = self._folder / "draft"
        draft.write_bytes(json.dumps(fields).encode())
        path = self._folder / f"{record.status.run}.json"
        # A rename over a file makes ext4 write the new one out, and its deletion wait for that.
        if swap_files(str(draft), str(path)):
            draft.unlink()
        else:
            draft.replace(path)

    def save_start(self, start: Start) -> None:
        """For `task_exec`. It holds the task's environment, and so its secrets."""
        path = self._folder / f"{start.run}.start"
        # Opened once, since ext4 writes out at once a file that was there and is truncated.
        with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(encode(start))

    def read(self, run: str) -> tuple[RunRecord, Start]:
        """Raises OSError or ValueError if either is missing."""
        start = decode((self._folder / f"{run}.start").read_bytes())
        if not isinstance(start, Start):
            raise ValueError(f"{run}.start holds another message")
        return _read(self._folder / f"{run}.json"), start

    def delete(self, run: str) -> None:
        self.delete_bundle(run)
        for suffix in (*STREAMS, "start", "json"):
            (self._folder / f"{run}.{suffix}").unlink(missing_ok=True)

    def load(self) -> list[RunRecord]:
        """Reads every record, and deletes what belongs to none."""
        records = []
        for run in sorted({path.stem for path in self._folder.iterdir() if path.suffix}):
            try:
                records.append(_read(self._folder / f"{run}.json"))
            except (FileNotFoundError, ValueError):
                self.delete(run)
        return records


def _delete_tree(folder: Path) -> None:
    """Without shutil, which would load every compression library into the keeper."""
    for entry in list(folder.iterdir()):
        if entry.is_symlink() or not entry.is_dir():
            entry.unlink()
        else:
            _delete_tree(entry)
    folder.rmdir()


def _read(path: Path) -> RunRecord:
    fields = json.loads(path.read_bytes())
    if (found := fields.pop("format")) > FORMAT:
        raise NewerFormat(f"{path} has format {found}, but this Roost reads up to format {FORMAT}")
    limit = Limit(*fields["limit"]) if fields["limit"] else None
    return RunRecord(**fields | {"status": Status(**fields["status"]), "limit": limit})
