"""Backups, the repository that holds them, restores, and the commands about them."""

from typing import ClassVar, Literal

from roost.model.commands import Command
from roost.model.job import BackupPolicy
from roost.model.record import Record, Stored
from roost.model.variable import variable_key
from roost.model.volume import VolumeSpec


class Repository(Stored, frozen=True, kw_only=True):
    """A cluster has one at most."""

    namespace: ClassVar[str] = ""  # With `path`, what its secrets are sealed to.
    path: ClassVar[str] = "backups"

    location: str
    key_id: str
    sealed: bytes  # Its Secrets.
    policy: BackupPolicy | None = None  # For backups of the whole cluster.
    error: str = ""  # Of the last attempt to list or prune it.

    @property
    def key(self) -> str:
        return variable_key(self.namespace, self.path)


class Secrets(Record, frozen=True, rename="pascal"):
    passphrase: str
    access_key: str = ""
    secret_key: str = ""
    region: str = ""


class Scope(Record, frozen=True):
    kind: Literal["cluster", "stack", "job", "volume"]
    namespace: str = ""
    name: str = ""
    part: str = ""  # A job's group, or a volume's id.

    def __str__(self) -> str:
        group = f".{self.part}" if self.kind == "job" and self.part else ""
        return f"{self.kind} {self.name}{group}" if self.name else "the cluster"


class ClaimedPath(Record, frozen=True, order=True):
    job: str
    group: str
    slot: int
    source: str


class Archive(Record, frozen=True, kw_only=True):
    """One volume's part in a backup."""

    spec: VolumeSpec
    lineage: str
    node_id: str
    paths: tuple[ClaimedPath, ...] = ()  # In a project's volume. Only claims lead replicas to one.
    snapshot_id: str = ""  # restic's. Empty if it failed.
    size_bytes: int = 0
    # "idle": no task used it. "prepared": one did, and its job's command ran first. "live": one
    # did, so its files may be from different moments.
    consistency: Literal["idle", "prepared", "live"] = "live"
    error: str = ""


class Omission(Record, frozen=True):
    """Data that a backup cannot hold."""

    namespace: str
    text: str


class Outcome(Record, frozen=True, kw_only=True):
    taken_ns: int = 0
    archives: tuple[Archive, ...] = ()
    omissions: tuple[Omission, ...] = ()
    # Of what is written last, and so makes it count. For the cluster, that is its snapshot.
    snapshot_id: str = ""
    error: str = ""


class Backup(Stored, frozen=True, kw_only=True):
    id: str
    scope: Scope
    # The cluster and epoch whose schedule asked for it, and which alone prunes it. A copy of a
    # cluster that is restored for a trial must not delete the real one's backups.
    scheduled_by: str = ""
    stage: Literal["pending", "done", "failed", "deleting"] = "pending"
    outcome: Outcome = Outcome()

    @property
    def is_whole(self) -> bool:
        return self.stage == "done" and not self.trouble

    @property
    def trouble(self) -> str:
        failed = (f"{each.spec.name}: {each.error}" for each in self.outcome.archives if each.error)
        return self.outcome.error or next(failed, "")

    @property
    def usable(self) -> list[Archive]:
        return [e for e in self.outcome.archives if e.snapshot_id and self.stage == "done"]


class Listed(Record, frozen=True):
    """A backup as the repository has it."""

    id: str
    scope: Scope
    scheduled_by: str
    outcome: Outcome


class Restore(Stored, frozen=True, kw_only=True):
    """Of one archive, into a new volume."""

    id: str
    request_id: str  # The same for those that were asked for together.
    backup_id: str
    archive: Archive
    volume_id: str
    node_id: str
    name: str
    replaced_id: str = ""  # The volume whose users and claims it takes over.
    stage: Literal["filling", "filled", "stopping", "done", "failed"] = "filling"
    reason: str = ""

    @property
    def active(self) -> bool:
        return self.stage not in ("done", "failed")


class PutRepository(Command, frozen=True):
    location: str
    key_id: str
    sealed: bytes
    policy: BackupPolicy | None
    backups: tuple[Listed, ...]


class DeleteRepository(Command, frozen=True):
    """The cluster forgets it. Its files stay."""


class NoteRepository(Command, frozen=True):
    """What is in it now, or why that is unknown."""

    backups: tuple[Listed, ...] = ()
    error: str = ""


class TakeBackup(Command, frozen=True):
    id: str
    scope: Scope


class NoteBackup(Command, frozen=True):
    id: str
    outcome: Outcome


class DeleteBackup(Command, frozen=True):
    id: str


class RestoreBackup(Command, frozen=True, kw_only=True):
    id: str
    backup_id: str
    namespace: str = ""  # If set, only its volumes.
    volume: str = ""  # If set, only those of this name.
    new_name: str = ""
    node_id: str = ""
    replace: bool = False


class NoteRestore(Command, frozen=True):
    id: str
    path: str = ""
    error: str = ""
