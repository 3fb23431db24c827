"""Encrypting variables, before the core or the journal sees them.

Data keys are in the journal, wrapped by a root key that never is. Both layers are AES-256-GCM. A
value is bound to its namespace and path, so it cannot be moved to a path that another job reads.
Without the right root key nothing is read or written, so nothing is lost either.
"""

import hmac
import os
import uuid
from pathlib import Path

from roost.journal.sealing import decrypt, encrypt
from roost.model.cluster import Cluster
from roost.model.commands import Unavailable
from roost.model.problem import quoted
from roost.model.variable import Variable, WrappedKey, variable_key

_KEY_BYTES = 32
_NONCE_BYTES = 12


class Keyring:
    def __init__(self, path: Path, secret: bytes | None) -> None:
        self._path = path
        self._root = None if secret is None else hmac.digest(b"roost root key", secret, "sha256")
        self._unwrapped: dict[WrappedKey, bytes] = {}

    def fault(self, cluster: Cluster) -> str:
        """Why its root key is not that of the cluster's variables, or the empty string."""
        try:
            self._root_key()
            for key in cluster.keyring:
                self.unwrap(key)
        except Unavailable as error:
            return str(error)
        return ""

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
        plain = self._unwrapped.get(key) or _decrypt(self._root_key(), key.wrapped, key.id)
        if plain is None:
            raise Unavailable(
                f"variables are locked: {self._path} is not the key that they were encrypted "
                "with; restart the server with that key"
            )
        self._unwrapped[key] = plain
        return plain

    def _root_key(self) -> bytes:
        if self._root is None:
            raise Unavailable(
                f"variables are locked: the key {self._path} is missing; put it back, or restart "
                "the server with the ROOST_TOKEN of its first start"
            )
        return self._root


def _encrypt(key: bytes, plain: bytes, context: str) -> bytes:
    nonce = os.urandom(_NONCE_BYTES)
    return nonce + encrypt(key, nonce, plain, context.encode())


def _decrypt(key: bytes, sealed: bytes, context: str) -> bytes | None:
    return decrypt(key, sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], context.encode())
