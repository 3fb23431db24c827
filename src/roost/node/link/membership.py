"""What a node keeps of its joining: its own credential, and the authority that it pinned."""

import ssl
from pathlib import Path

import msgspec

from roost.host.data_folder import write_secret
from roost.host.errors import StartupError
from roost.host.trust import trusting

FILE = "credential.json"
FORMAT = 1


class Membership(msgspec.Struct, frozen=True):
    credential: str = ""
    authority: str = ""  # PEM. Empty in a cluster without TLS.
    format: int = FORMAT


def read_membership(data_dir: Path) -> Membership:
    path = data_dir / FILE
    try:
        kept = msgspec.json.decode(path.read_bytes(), type=Membership)
        if kept.authority:
            trusting(pem=kept.authority)
    except FileNotFoundError:
        return Membership()
    except (OSError, ValueError, TypeError, msgspec.DecodeError) as error:
        raise StartupError(
            f"cannot read the node's credential in {path}: {error}; to join anew, remove that file"
        ) from None
    if kept.format > FORMAT:
        raise StartupError(
            f"{path} has format {kept.format}, but this Roost reads up to {FORMAT}; upgrade Roost"
        )
    return kept


def write_membership(data_dir: Path, membership: Membership) -> None:
    """Synced, since no server can tell a credential twice. Raises OSError."""
    write_secret(data_dir / FILE, msgspec.json.encode(membership).decode())


def trust_in(ca_file: Path | None, authority: str = "") -> ssl.SSLContext | None:
    """In both. None, for the machine's own authorities, if there is neither."""
    if not (ca_file or authority):
        return None
    try:
        return trusting(ca_file, authority)
    except OSError as error:
        why = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise StartupError(f"cannot use the authority in {ca_file}: {why}") from None
