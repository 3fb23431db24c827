"""What a node keeps of its joining: its own credential, and the authority that it pinned."""

import ssl
from collections.abc import Collection
from pathlib import Path

import msgspec
from msgspec.structs import replace

from roost.host.data_folder import write_secret
from roost.host.errors import StartupError
from roost.host.trust import trusting
from roost.model.credentials import pins_in, without

FILE = "credential.json"
FORMAT = 1


class Membership(msgspec.Struct, frozen=True):
    credential: str = ""
    authority: str = ""  # PEM. Empty in a cluster without TLS.
    format: int = FORMAT
    retired: tuple[str, ...] = ()  # Pins that it no longer trusts, though --ca-file has them.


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


def after_rotation(
    kept: Membership, ca_file: Path | None, authority: str, retired: tuple[str, ...]
) -> Membership:
    """Raises OSError. A node that trusted none of those, as behind a proxy, gains no pin."""
    trusted = pins_in(kept.authority + _text_of(ca_file))
    pinned = without(kept.authority, retired)
    if not trusted.isdisjoint(retired) and authority not in pinned:
        pinned += authority
    earlier = (each for each in kept.retired if each not in retired)
    return replace(kept, authority=pinned, retired=(*earlier, *retired))


def trust_in(
    ca_file: Path | None, authority: str = "", retired: Collection[str] = ()
) -> ssl.SSLContext | None:
    """In both. None, for the machine's own authorities, if there is neither."""
    if not (ca_file or authority):
        return None
    try:
        if retired and (rest := without(given := _text_of(ca_file), retired)) != given:
            return trusting(pem=f"{authority}\n{rest}")
        return trusting(ca_file, authority)
    except OSError as error:
        why = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise StartupError(f"cannot use the authority in {ca_file}: {why}") from None


def _text_of(ca_file: Path | None) -> str:
    return ca_file.read_text("ascii", errors="ignore") if ca_file else ""
