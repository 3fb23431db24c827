"""The administrator's token. The journal holds only its digest."""

import hashlib
import hmac
import logging
import os
import uuid
from pathlib import Path

from roost.host.data_folder import unusable_folder
from roost.server.config import ServerConfig
from roost.state.tables import Tables

TOKEN_FILE = "admin-token"

_log = logging.getLogger(__name__)


def digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="surrogateescape")).hexdigest()


def admits(state: Tables, token: str) -> bool:
    return bool(token) and hmac.compare_digest(digest(token), state.cluster.token_digest)


def administrators_token(config: ServerConfig, state: Tables) -> str | None:
    """For a new cluster, the given token or a new one; else the cluster's, if it is at hand."""
    path = config.data_dir / TOKEN_FILE
    try:
        if not state.clusters:
            return config.token or _make_token(path)
        if config.token and admits(state, config.token):
            return config.token
        if config.token:
            _log.warning("ROOST_TOKEN is ignored: this cluster has its token from its first start")
        kept = path.read_text(errors="replace").strip() if path.exists() else ""
        return kept if admits(state, kept) else None
    except OSError as error:
        raise unusable_folder(config.data_dir, error) from None


def _make_token(path: Path) -> str:
    token = str(uuid.uuid4())
    path.touch(mode=0o600)
    with path.open("w") as file:
        print(token, file=file, flush=True)
        os.fsync(file.fileno())  # Before the cluster is founded on it.
    _log.info("made the administrator's token; it is in %s", path)
    return token
