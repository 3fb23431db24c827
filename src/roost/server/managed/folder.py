"""What a server's data folder holds for its etcd.

The membership file alone says where the cluster's state is. It is replaced in one step, after the
journal that it points to is whole, so a crash at any moment leaves one journal that counts.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec

from roost.host.data_folder import unusable_folder, write_secret
from roost.host.errors import StartupError

JOURNAL_FILE = "journal.db"
FORMAT = 1


class Membership(msgspec.Struct, frozen=True, kw_only=True):
    # A server is "alone" after a recovery, and then has its journal in SQLite again.
    state: Literal["joining", "member", "removed", "alone"]
    cluster_id: str
    member_id: str
    peer: str  # The HOST:PORT of its etcd.
    peers: dict[str, str]  # Of all members, by their ids, as last seen.
    token_digest: str = ""  # Of the join token that it was last started with.
    format: int = FORMAT


class StoreFolder:
    def __init__(self, data_dir: Path) -> None:
        self.data_dir = data_dir
        self.journal = data_dir / JOURNAL_FILE
        self.membership_file = data_dir / "store.json"
        self.recovery_request = data_dir / "recover"
        self.path = data_dir / "store"
        self.authority = self.path / "authority.pem"
        self.certificate, self.key = self.path / "member.pem", self.path / "member-key.pem"
        self.authority_key = self.path / "authority-key.pem"
        self.etcd_data = self.path / "etcd"
        self.etcd_log = self.path / "etcd.log"

    @property
    def has_etcd_data(self) -> bool:
        return (self.etcd_data / "member/wal").exists()

    def read(self) -> Membership | None:
        path = self.membership_file
        try:
            kept = msgspec.json.decode(path.read_bytes(), type=Membership)
        except FileNotFoundError:
            return None
        except (OSError, msgspec.DecodeError) as error:
            cause = getattr(error, "strerror", error)
            raise StartupError(f"cannot read {path}: {cause}") from None
        if kept.format > FORMAT:
            raise StartupError(
                f"{path} has format {kept.format}, and this release reads up to {FORMAT}"
            )
        return kept

    def write(self, membership: Membership) -> None:
        with self.writing():
            write_secret(self.membership_file, msgspec.json.encode(membership).decode())

    def discard_store(self) -> None:
        with self.writing(), suppress(FileNotFoundError):
            shutil.rmtree(self.path)

    def discard_journal(self) -> None:
        with self.writing():
            for suffix in ("-mark", "-wal", ""):
                self.journal.with_name(JOURNAL_FILE + suffix).unlink(missing_ok=True)

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise unusable_folder(self.data_dir, error) from None
