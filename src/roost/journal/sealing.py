"""Encrypts each entry of a journal whole, so that no record has to say what in it is secret.

An entry has a key of its own, derived from the root key and 128 random bits, and is sealed with
AES-256-GCM. The root key is never in the journal; the salt that it is derived with is.

After a change of root key, each entry carries the former keys until a snapshot has replaced all
that they sealed. So at every moment the newest key alone opens the whole journal.
"""

import hmac
import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, Protocol

from msgspec import DecodeError, Struct, msgpack

from roost.model.cluster import Cluster
from roost.state.codec import Unreadable

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

FORMAT = 2  # Above that of a bare entry, so that a release that cannot unseal says so.

_SEED_BYTES = 16
_NONCE = bytes(12)  # No key is used twice with one nonce.
_OPENINGS = (b"\x85\xa6format", b"\x86\xa6format")  # Maps. A bare entry has fewer fields.
_FORMERS_NONCE = b"\x01" * 12


class JournalKey(NamedTuple):
    salt: str
    secret: bytes


class KeySource(Protocol):
    def find(self, salt: str, fits: Callable[[bytes], bool]) -> JournalKey:
        """The key whose secret fits. Raises Unreadable, with the remedy, if none does."""

    def choose(self, cluster: Cluster) -> JournalKey | None:
        """The key to seal under, or None if the cluster's root key is not at hand."""


class _Envelope(Struct, omit_defaults=True):
    format: int
    salt: str
    needs_scrub: bool
    seed: bytes
    sealed: memoryview
    formers: bytes = b""  # A list of secrets, sealed like the entry.


class Sealer:
    """Without a source of keys, it leaves entries bare."""

    def __init__(self, keys: KeySource | None) -> None:
        self._keys = keys
        self._key: JournalKey | None = None
        self._formers: tuple[bytes, ...] = ()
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

    @property
    def has_formers(self) -> bool:
        """Whether a key that was given up may still open the snapshot or the log."""
        return bool(self._formers)

    def compacted(self, by: "Sealer") -> None:
        """`by` is the copy of this one that sealed the snapshot, whose key may be a former one."""
        if by._key == self._key:
            self._formers = ()

    def scrubbed(self, by: "Sealer") -> None:
        if by._key == self._key:
            self._needs_scrub = False

    def follow(self, cluster: Cluster) -> bool:
        """Call before sealing a commit that has the cluster's record, as a term's first has.

        Returns whether a key was given up.
        """
        old, new = self._key, self._keys.choose(cluster) if self._keys else None
        self._key = new or old
        if not (old and new and old.secret != new.secret):
            return False
        self._formers, self._needs_scrub = (*self._formers, old.secret), True
        return True

    def seal(self, entry: bytes) -> bytes:
        if self._key is None:
            self._needs_scrub = True
            return entry
        seed = os.urandom(_SEED_BYTES)
        key = _entry_key(self._key.secret, seed)
        sealed = memoryview(encrypt(key, _NONCE, entry))
        envelope = _Envelope(FORMAT, self._key.salt, self._needs_scrub, seed, sealed)
        if self._formers:
            envelope.formers = encrypt(key, _FORMERS_NONCE, msgpack.encode(self._formers))
        return msgpack.encode(envelope)

    def unseal_all(self, entries: Sequence[bytes]) -> Iterator[bytes]:
        """A whole journal. Its last entry has the keys to the others. Raises Unreadable."""
        if entries:
            last = self.unseal(entries[-1])
            yield from (self._opened(each, self._formers)[0] for each in entries[:-1])
            yield last

    def unseal(self, data: bytes) -> bytes:
        """The newest entry so far. Raises Unreadable."""
        entry, envelope = self._opened(data, ())
        self._needs_scrub = envelope.needs_scrub if envelope else True
        self._formers = ()
        if envelope and envelope.formers and self._key:
            key = _entry_key(self._key.secret, envelope.seed)
            if (formers := decrypt(key, _FORMERS_NONCE, envelope.formers)) is None:
                raise Unreadable("has a record whose former keys cannot be read")
            self._formers = msgpack.decode(formers, type=tuple[bytes, ...])
        return entry

    def _opened(self, data: bytes, formers: Sequence[bytes]) -> tuple[bytes, _Envelope | None]:
        if not data.startswith(_OPENINGS):
            return data, None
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

        for secret in (self._key.secret, *formers) if self._key else ():
            if (entry := opened(secret)) is not None:
                return entry, envelope
        if self._keys:
            self._key = self._keys.find(envelope.salt, lambda each: opened(each) is not None)
            if (entry := opened(self._key.secret)) is not None:
                return entry, envelope
        raise Unreadable("is encrypted, and needs its root key")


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
