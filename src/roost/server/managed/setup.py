"""What a server that joins must have in common with the leader, and what it is given."""

import hashlib
from pathlib import Path

from roost.host.errors import StartupError
from roost.model.server_joining import Setup, TlsKind
from roost.server.auth import TOKEN_FILE
from roost.server.config import ServerConfig
from roost.server.managed.process import installed_version
from roost.server.root_key import KEY_FILE, next_file_of

SHARED_FILES = (KEY_FILE, TOKEN_FILE)

_TLS = {
    "none": "serves plain HTTP",
    "cluster": "uses the cluster's own authority",
    "operator": "uses --tls-ca",
}


async def own_setup(config: ServerConfig, listen_ip: str) -> Setup:
    """Raises StartupError."""
    tls: TlsKind = "operator" if config.tls.ca else "cluster"
    # After a rotation, either of the two may be the key in use.
    files = [config.key_file, next_file_of(config.key_file)] if config.key_file else []
    keys = b"\n".join(_read(each) for each in files if each is config.key_file or each.exists())
    key = hashlib.sha256(keys).hexdigest() if files else ""
    return Setup(await installed_version(), tls if config.wants_tls(listen_ip) else "none", key)


def misfit(joiner: Setup, leader: Setup) -> str:
    """Empty if the two can serve together."""
    if joiner.tls != leader.tls:
        return (
            f"it {_TLS[joiner.tls]}, and the leader {_TLS[leader.tls]}; "
            "give it the leader's flags for TLS"
        )
    if joiner.key_digest != leader.key_digest:
        return f"it needs {'the same' if leader.key_digest else 'no'} --key-file, like the leader"
    major, minor = leader.etcd
    if joiner.etcd not in ((major, minor), (major, minor + 1)):
        return (
            f"it has etcd {joiner.etcd[0]}.{joiner.etcd[1]}, and needs the leader's "
            f"{major}.{minor}, or {major}.{minor + 1}"
        )
    return ""


def shared_files(config: ServerConfig) -> dict[str, str]:
    """Those of the leader's data folder, so that no secret is lost with one machine."""
    paths = (config.data_dir / name for name in SHARED_FILES)
    return {path.name: _read(path).decode(errors="replace") for path in paths if path.exists()}


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes().strip()
    except OSError as error:
        raise StartupError(f"cannot read {path}: {error.strerror}") from None
