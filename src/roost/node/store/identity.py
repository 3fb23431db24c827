"""Who a node is, kept beside its store: the part of its state that no server would repeat."""

from pathlib import Path

import msgspec

from roost.host.data_folder import write_secret

FILE = "identity.json"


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
