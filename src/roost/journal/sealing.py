"""Encrypts each entry of a journal whole, so that no record has to say what in it is secret.

An entry has a key of its own, derived from the root key and 128 random bits, and is sealed with
AES-256-GCM. The root key is never in the journal; the salt that it is derived with is.
"""

import hmac
import os
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, Protocol

from msgspec import DecodeError, Struct, msgpack

from roost.model.cluster import Cluster
from roost.state.codec import Unreadable

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

FORMAT = 2  # Above that of a bare entry, so that a release that cannot unseal says so.

_SEED_BYTES = 16
_NONCE = bytes(12)  # No key is used twice.
_OPENING = b"\x85\xa6format"  # A map of five. A bare entry has fewer fields.


class JournalKey(NamedTuple):
    salt: str
    secret: bytes


class KeySource(Protocol):
    def find(self, salt: str, fits: Callable[[bytes], bool]) -> JournalKey:
        """The key whose secret fits. Raises Unreadable, with the remedy, if none does."""

    def choose(self, cluster: Cluster) -> JournalKey | None:
        """The key to seal under, or None if the cluster's root key is not at hand."""


class _Envelope(Struct):
    format: int
    salt: str
    needs_scrub: bool
    seed: bytes
    sealed: memoryview


class Sealer:
    """Without a source of keys, it leaves entries bare."""

    def __init__(self, keys: KeySource | None) -> None:
        self._keys = keys
        self._key: JournalKey | None = None
        self._needs_scrub = False

    @property
    def has_key(self) -> bool:
        return self._key is not None

    @property
    def needs_scrub(self) -> bool:
        """Whether the store may hold bytes that are bare, or under a key that was given up.

        Each entry records it, so a scrub that a crash cut short is done again.
        """
        return self._needs_scrub and self.has_key

    def scrubbed(self) -> None:
        self._needs_scrub = False

    def follow(self, cluster: Cluster) -> None:
        """Call before sealing a commit that has the cluster's record, as a term's first has."""
        key = self._keys.choose(cluster) if self._keys else None
        if key and self._key and key.secret != self._key.secret:
            self._needs_scrub = True
        self._key = key or self._key

    def seal(self, entry: bytes) -> bytes:
        if self._key is None:
            self._needs_scrub = True
            return entry
        seed = os.urandom(_SEED_BYTES)
        sealed = encrypt(_entry_key(self._key.secret, seed), _NONCE, entry)
        return msgpack.encode(
            _Envelope(FORMAT, self._key.salt, self._needs_scrub, seed, memoryview(sealed))
        )

    def unseal(self, data: bytes) -> bytes:
        """Call in the order of writing. Raises Unreadable."""
        if not data.startswith(_OPENING):
            self._needs_scrub = True
            return data
        try:
            envelope = msgpack.decode(data, type=_Envelope)
        except (DecodeError, UnicodeError) as error:
            raise Unreadable(f"has a record that cannot be read ({error})") from None
        if envelope.format > FORMAT:
            raise Unreadable(
                f"has records of format {envelope.format}, and this release reads up to {FORMAT}"
            )

        def opened(secret: bytes) -> bytes | None:
            return decrypt(_entry_key(secret, envelope.seed), _NONCE, envelope.sealed)

        entry = opened(self._key.secret) if self._key else None
        if entry is None and self._keys:
            self._key = self._keys.find(envelope.salt, lambda each: opened(each) is not None)
            entry = opened(self._key.secret)
        if entry is None:
            raise Unreadable("is encrypted, and needs its root key")
        self._needs_scrub = envelope.needs_scrub
        return entry


def encrypt(key: bytes, nonce: bytes, plain: bytes, context: bytes | None = None) -> bytes:
    return _library()[0](key).encrypt(nonce, plain, context)


def decrypt(
    key: bytes, nonce: bytes, sealed: bytes | memoryview, context: bytes | None = None
) -> bytes | None:
    """None if the key is wrong, or the data was altered."""
    cipher, invalid_tag = _library()
    try:
        return cipher(key).decrypt(nonce, sealed, context)
    except invalid_tag:
        return None


@cache
def _library() -> tuple[type["AESGCM"], type[Exception]]:
    """It is slow to import, and even to look up again."""
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    return AESGCM, InvalidTag


def _entry_key(secret: bytes, seed: bytes) -> bytes:
    return hmac.digest(secret, b"roost journal entry " + seed, "sha256")
