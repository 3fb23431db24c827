"""Encrypting variables, before the core or the journal sees them.

Data keys are in the journal, wrapped by a root key that never is. Both layers are AES-256-GCM. A
value is bound to its namespace and path, so it cannot be moved to a path that another job reads.
Without the right root key nothing is read or written, so nothing is lost either.
"""

import hmac
import os
import uuid
from pathlib import Path

from roost.host.data_folder import unusable_folder, write_secret
from roost.host.errors import StartupError
from roost.model.cluster import Cluster
from roost.model.commands import Unavailable
from roost.model.problem import quoted
from roost.model.variable import Variable, WrappedKey, variable_key
from roost.server.config import ServerConfig

KEY_FILE = "root-key"

_KEY_BYTES = 32
_NONCE_BYTES = 12
_MOST_FILE_BYTES = 4096


class Keyring:
    def __init__(self, path: Path, secret: bytes | None) -> None:
        self._path = path
        self._root = None if secret is None else hmac.digest(b"roost root key", secret, "sha256")

    @property
    def has_key(self) -> bool:
        return self._root is not None

    def new_key(self) -> WrappedKey:
        return self.wrap(str(uuid.uuid4()), os.urandom(_KEY_BYTES))

    def wrap(self, key_id: str, plain: bytes) -> WrappedKey:
        return WrappedKey(key_id, _encrypt(self._root_key(), plain, key_id))

    def seal(self, key: WrappedKey, namespace: str, path: str, plain: bytes) -> bytes:
        return _encrypt(self.unwrap(key), plain, variable_key(namespace, path))

    def unseal(self, cluster: Cluster, variable: Variable) -> bytes:
        key = next((each for each in cluster.keyring if each.id == variable.key_id), None)
        plain = _decrypt(self.unwrap(key), variable.sealed, variable.key) if key else None
        if plain is None:
            raise Unavailable(f"the variable {quoted(variable.path)} is damaged; write it again")
        return plain

    def unwrap(self, key: WrappedKey) -> bytes:
        plain = _decrypt(self._root_key(), key.wrapped, key.id)
        if plain is None:
            raise Unavailable(
                f"variables are locked: {self._path} is not the key that they were encrypted "
                "with; restart the server with that key"
            )
        return plain

    def _root_key(self) -> bytes:
        if self._root is None:
            raise Unavailable(
                f"variables are locked: the key {self._path} is missing; put it back, or restart "
                "the server with the ROOST_TOKEN of its first start"
            )
        return self._root


def given_keyring(config: ServerConfig) -> Keyring | None:
    return Keyring(config.key_file, _read_key_file(config.key_file)) if config.key_file else None


def derived_keyring(data_dir: Path, cluster: Cluster, token: str | None) -> Keyring:
    """The key that the data folder keeps. The administrator's token makes it, or makes it again."""
    path = data_dir / KEY_FILE
    try:
        if token and not path.exists():
            salt = cluster.key_salt or cluster.id
            secret = hmac.digest(salt.encode(), os.fsencode(token), "sha256")
            write_secret(path, secret.hex())
        return Keyring(path, path.read_bytes().strip() if path.exists() else None)
    except OSError as error:
        raise unusable_folder(data_dir, error) from None


def _read_key_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            secret = file.read(_MOST_FILE_BYTES + 1)
    except OSError as error:
        raise StartupError(f"cannot read the key file {path}: {error.strerror}") from None
    if len(secret.strip()) < _KEY_BYTES or len(secret) > _MOST_FILE_BYTES:
        raise StartupError(
            f"the key file {path} must hold from {_KEY_BYTES} to {_MOST_FILE_BYTES:,} bytes; "
            "`openssl rand -hex 32` makes one"
        )
    return secret.strip()


def _encrypt(key: bytes, plain: bytes, context: str) -> bytes:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM  # Slow to import.

    nonce = os.urandom(_NONCE_BYTES)
    return nonce + AESGCM(key).encrypt(nonce, plain, context.encode(errors="replace"))


def _decrypt(key: bytes, sealed: bytes, context: str) -> bytes | None:
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    try:
        return AESGCM(key).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], context.encode())
    except InvalidTag:
        return None
