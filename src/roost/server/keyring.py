"""Encrypting variables, before the core or the journal sees them.

Data keys are in the journal, wrapped by a root key that never is. Both layers are AES-256-GCM. A
value is bound to its namespace and path, so it cannot be moved to a path that another job reads.
Without the right root key nothing is read or written, so nothing is lost either.
"""

import hmac
import os
import uuid
from pathlib import Path

from roost.core.keys import SealedValue
from roost.journal.sealing import decrypt, encrypt
from roost.model.backup import Repository
from roost.model.cluster import Cluster
from roost.model.commands import Unavailable
from roost.model.problem import quoted
from roost.model.routing.records import Certificate, Routing
from roost.model.variable import Variable, WrappedKey, variable_key

Sealed = Variable | Repository | Routing | Certificate | SealedValue

_KEY_BYTES = 32
_NONCE_BYTES = 12
_NEXT_ROOT = "next root key"


class Keyring:
    def __init__(self, path: Path, secret: bytes | None) -> None:
        self._path = path
        self._roots: list[bytes] = []  # The last one wraps.
        self._unwrapped: dict[bytes, bytes] = {}
        if secret is not None:
            self.change_root(secret)

    def change_root(self, secret: bytes) -> None:
        """The one before still unwraps, since the journal changes over before the state does."""
        root = hmac.digest(b"roost root key", secret, "sha256")
        self._roots = [*[each for each in self._roots if each != root][-1:], root]

    def fault(self, cluster: Cluster) -> str:
        """Why its root key is not that of the cluster's variables, or the empty string."""
        try:
            self._root_key()
            for key in cluster.keyring:
                self.unwrap(key)
        except Unavailable as error:
            return str(error)
        return ""

    def new_key(self, key_id: str = "") -> WrappedKey:
        return self.wrap(key_id or str(uuid.uuid4()), os.urandom(_KEY_BYTES))

    def wrap(self, key_id: str, plain: bytes) -> WrappedKey:
        return WrappedKey(key_id, _encrypt(self._root_key(), plain, key_id))

    def wrap_root(self, secret: bytes) -> bytes:
        """The next root key, for its way to another server."""
        return _encrypt(self._root_key(), secret, _NEXT_ROOT)

    def unwrap_root(self, wrapped: bytes) -> bytes | None:
        return _decrypt(self._root_key(), wrapped, _NEXT_ROOT)

    def proof(self, text: str) -> str:
        """Shows another server that one with the root key says so."""
        return _proof(self._root_key(), text)

    def is_proof(self, proof: str, text: str) -> bool:
        given = proof.encode(errors="replace")
        return any(hmac.compare_digest(given, _proof(e, text).encode()) for e in self._roots)

    def seal(self, key: WrappedKey, namespace: str, path: str, plain: bytes) -> bytes:
        return _encrypt(self.unwrap(key), plain, variable_key(namespace, path))

    def unseal(self, cluster: Cluster, variable: Sealed) -> bytes:
        key = next((each for each in cluster.keyring if each.id == variable.key_id), None)
        plain = _decrypt(self.unwrap(key), variable.sealed, variable.key) if key else None
        if plain is None:
            raise Unavailable(f"the variable {quoted(variable.path)} is damaged; write it again")
        return plain

    def unwrap(self, key: WrappedKey) -> bytes:
        plain = self._unwrapped.get(key.wrapped)
        for root in () if plain else (self._root_key(), *self._roots[:-1]):
            plain = plain or _decrypt(root, key.wrapped, key.id)
        if plain is None:
            raise Unavailable(
                f"variables are locked: {self._path} is not the key that they were encrypted "
                "with; restart the server with that key"
            )
        self._unwrapped[key.wrapped] = plain
        return plain

    def _root_key(self) -> bytes:
        if not self._roots:
            raise Unavailable(
                f"variables are locked: the key {self._path} is missing; put it back, or restart "
                "the server with the ROOST_TOKEN of its first start"
            )
        return self._roots[-1]


def _proof(key: bytes, text: str) -> str:
    return hmac.digest(key, f"proof of {text}".encode(errors="replace"), "sha256").hex()


def _encrypt(key: bytes, plain: bytes, context: str) -> bytes:
    nonce = os.urandom(_NONCE_BYTES)
    return nonce + encrypt(key, nonce, plain, context.encode())


def _decrypt(key: bytes, sealed: bytes, context: str) -> bytes | None:
    if len(sealed) < _NONCE_BYTES:
        return None
    return decrypt(key, sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], context.encode())
