"""What Roost keeps under its prefix. docs/reference/high-availability.md has the table."""

from zlib import crc32

from msgspec import DecodeError, Struct, msgpack

from roost.journal.contract import JournalError
from roost.journal.etcd.kv import Row

LAYOUT_VERSION = 1


class Keys:
    def __init__(self, prefix: str) -> None:
        self.layout = f"{prefix}/layout"
        self.members = f"{prefix}/roll/"  # With the leader's key. The word is part of the format.
        self.leader = f"{self.members}leader"
        self.roster = f"{prefix}/servers/"
        self.defragmenting = f"{prefix}/defragmenting"
        self.tip = f"{prefix}/tip"
        self.log = f"{prefix}/log/"
        self.snapshot = f"{prefix}/snapshot"
        self.chunks = f"{prefix}/chunks/"
        self.log_chunks = f"{self.chunks}log/"
        self.snapshot_chunks = f"{self.chunks}snapshot/"

    def member(self, lease: int) -> str:
        return f"{self.members}members/{lease:016x}"


def numbered(folder: str, number: int) -> str:
    return f"{folder}{number:020d}"


class Head(Struct, frozen=True, omit_defaults=True):
    """A commit or a snapshot. It exists only once all of its chunks do."""

    index: int
    write: str  # The term that wrote it, a dash, and a word that no other write has.
    previous: int = 0  # The index of the commit before.
    data: bytes = b""  # If it is small. If not:
    chunks: int = 0
    checksum: int = 0
    part_sizes: tuple[int, ...] = ()  # Of a snapshot.

    def folder(self, chunks: str) -> str:
        return f"{numbered(chunks, self.index)}/{self.write}/"

    def packed(self) -> bytes:
        body = msgpack.encode(self)
        return crc32(body).to_bytes(4) + body


def unpacked(journal: str, row: Row) -> Head:
    checksum, body = row.value[:4], row.value[4:]
    if crc32(body).to_bytes(4) != checksum:
        raise damaged(journal, f"{row.key} fails its checksum")
    try:
        return msgpack.decode(body, type=Head)
    except DecodeError as error:
        raise damaged(journal, f"{row.key} cannot be read ({error})") from None


def check_layout(journal: str, found: list[Row]) -> None:
    for row in found:
        if not row.value.isdigit() or len(row.value) > 9:
            raise damaged(journal, f"{row.key} is not a number")
        if (layout := int(row.value)) > LAYOUT_VERSION:
            raise JournalError(
                f"the journal {journal} has layout {layout}, "
                f"and this release reads up to {LAYOUT_VERSION}"
            )


def damaged(journal: str, cause: str) -> JournalError:
    return JournalError(f"the journal {journal} is damaged: {cause}")
