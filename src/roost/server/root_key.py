"""Finding the root key, which opens the journal and the variables.

It is the --key-file, or else is derived from the administrator's first token and kept in the data
folder. Either of the last two is enough, so losing one of them loses nothing. No key is taken up
that does not open the variables, so a start with the wrong one locks nobody out.
"""

import hashlib
import hmac
import logging
import os
from collections.abc import Callable
from pathlib import Path

from roost.host.data_folder import unusable_folder, write_secret
from roost.host.errors import StartupError
from roost.journal.contract import JournalError
from roost.journal.sealing import JournalKey
from roost.model.cluster import Cluster
from roost.server.auth import TOKEN_FILE, digest
from roost.server.config import ServerConfig
from roost.server.keyring import Keyring
from roost.state.codec import Unreadable

KEY_FILE = "root-key"

_LEAST_FILE_BYTES, _MOST_FILE_BYTES = 32, 4096

_log = logging.getLogger(__name__)


class RootKey:
    """A `journal.sealing.KeySource`."""

    def __init__(self, config: ServerConfig) -> None:
        self._config, self._path = config, config.data_dir / KEY_FILE
        self._given = _read_key_file(config.key_file) if config.key_file else None
        self._found: JournalKey | None = None

    def find(self, salt: str, fits: Callable[[bytes], bool]) -> JournalKey:
        # A lone server may change over to a key file. One of several would shut out the rest.
        only_given = self._given and self._config.store
        own = [] if only_given else self._own_secrets(salt, self._tokens())
        for secret in filter(None, (self._given, *own)):
            if fits(secret):
                return self._adopt(JournalKey(salt, secret))
        raise Unreadable(
            f"is encrypted, and this server lacks the key of cluster {salt}; start it with the "
            f"cluster's --key-file or first ROOST_TOKEN, or put {self._path} back. Nothing was "
            "changed. If the key is gone for good, restore a snapshot into an empty store"
        )

    def choose(self, cluster: Cluster) -> JournalKey | None:
        salt = cluster.key_salt or cluster.id
        if self._found and self._found.salt == salt and not self._given:
            return self._found
        tokens = [
            each for each in self._tokens() if digest(os.fsdecode(each)) == cluster.token_digest
        ]
        for secret in [self._given] if self._given else self._own_secrets(salt, tokens):
            if not Keyring(self._path, secret).fault(cluster):
                return self._adopt(JournalKey(salt, secret))
        return None

    def keyring(self, cluster: Cluster) -> Keyring:
        """If no key fits, one that says so when it is used."""
        key = self.choose(cluster)
        secret = key.secret if key else self._given or self._read(self._path) or None
        return Keyring(self._config.key_file or self._path, secret)

    def _own_secrets(self, salt: str, tokens: list[bytes]) -> list[bytes]:
        """A token's comes first: unlike the file, it cannot be left from an earlier cluster."""
        derived = (derived_secret(salt, each) for each in tokens)
        return list(filter(None, (*derived, self._read(self._path))))

    def _tokens(self) -> list[bytes]:
        kept = self._read(self._config.data_dir / TOKEN_FILE)
        return list(filter(None, (os.fsencode(self._config.token or ""), kept)))

    def _adopt(self, key: JournalKey) -> JournalKey:
        if not self._given and (kept := self._read(self._path)) != key.secret:
            try:
                if kept:  # It may be the only copy of another cluster's key.
                    aside = self._path.with_suffix(f".{hashlib.sha256(kept).hexdigest()[:8]}")
                    self._path.replace(aside)
                    _log.warning("%s was not this cluster's key, and is now %s", self._path, aside)
                write_secret(self._path, key.secret.decode())
            except OSError as error:
                raise self._unusable(error) from None
        self._found = key
        return key

    def _read(self, path: Path) -> bytes:
        try:
            return path.read_bytes().strip() if path.exists() else b""
        except OSError as error:
            raise self._unusable(error) from None

    def _unusable(self, error: OSError) -> JournalError:
        return JournalError(str(unusable_folder(self._config.data_dir, error)))


def derived_secret(salt: str, token: bytes) -> bytes:
    return hmac.digest(salt.encode(), token, "sha256").hex().encode()


def _read_key_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            secret = file.read(_MOST_FILE_BYTES + 1)
    except OSError as error:
        raise StartupError(f"cannot read the key file {path}: {error.strerror}") from None
    if len(secret.strip()) < _LEAST_FILE_BYTES or len(secret) > _MOST_FILE_BYTES:
        raise StartupError(
            f"the key file {path} must hold from {_LEAST_FILE_BYTES} to {_MOST_FILE_BYTES:,} "
            "bytes; `openssl rand -hex 32` makes one"
        )
    return secret.strip()
