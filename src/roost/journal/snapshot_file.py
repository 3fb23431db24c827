"""The file that `roost snapshot` writes: a manifest, and then the state in parts.

    file  = "ROOSTSNP" version:u16 encrypted:u16 frame... end sha256
    frame = length:u32 crc32(length):u32 crc32(data):u32 data
    end   = a frame with no data

An encrypted file has a salt as its first frame, and each later one is sealed under its number. The
checksums are of what is stored, so damage is never taken for a wrong passphrase.
"""

import hashlib
import os
import struct
from collections import Counter
from collections.abc import Iterable, Iterator
from zlib import crc32

import msgspec

from roost.state import codec
from roost.state.tables import Batch, Tables

FILE_VERSION = 1

_MAGIC = b"ROOSTSNP"
_OPENING = struct.Struct(">8sHH")
_FRAME = struct.Struct(">III")
_DIGEST_BYTES = 32
_SALT_BYTES = 16
_SCRYPT_COST = 2**17  # With a block size of 8, a guess takes 128 MiB.


class BadSnapshot(Exception):
    """Its text completes "The snapshot ..."."""


class NeedsPassphrase(BadSnapshot):
    pass


class Manifest(msgspec.Struct, frozen=True):
    cluster_id: str
    index: int
    taken_ns: int
    release: str
    rows: dict[str, int]  # By table.
    keys: dict[str, bytes]  # The data keys by id, unwrapped, so that no root key is needed.


def contents(manifest: Manifest, state: Batch) -> Iterator[bytes]:
    yield msgspec.msgpack.encode(manifest)
    yield from codec.encode_in_parts(state)


def written(frames: Iterable[bytes], passphrase: bytes | None = None) -> Iterator[bytes]:
    """The file, a frame at a time."""
    digest = hashlib.sha256(opening := _OPENING.pack(_MAGIC, FILE_VERSION, bool(passphrase)))
    yield opening
    for data in _sealed(frames, passphrase) if passphrase else frames:
        digest.update(frame := _framed(data))
        yield frame
    digest.update(end := _framed(b""))
    yield end + digest.digest()


def read(chunks: Iterable[bytes], reader: "Reader") -> Iterator[bytes]:
    for chunk in chunks:
        yield from reader.feed(chunk)
    reader.finish()


class Reader:
    """Takes a file's bytes as they come, and gives its frames. Act on none before `finish`."""

    def __init__(self, passphrase: bytes | None = None) -> None:
        self.version = 0
        self.is_encrypted = False
        self.digest = hashlib.sha256()
        self.size = 0  # Of what has been parsed.
        self._passphrase = passphrase
        self._cipher: _Cipher | None = None
        self._buffer = bytearray()
        self._has_ended = False

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        self._buffer += chunk
        if not self.size and not self._open():
            return
        while not self._has_ended and (data := self._next_frame()) is not None:
            if not data:
                self._has_ended = True
            elif self._cipher:
                yield self._cipher.unseal(data)
            elif self.is_encrypted and self._passphrase:
                self._cipher = _Cipher(self._passphrase, salt=data)
            else:
                yield data
        if self._has_ended and len(self._buffer) > _DIGEST_BYTES:
            raise BadSnapshot("is damaged: there is more after its end")

    def finish(self) -> None:
        size = self.size + len(self._buffer)
        if not size:
            raise BadSnapshot("is empty")
        if not self._has_ended or len(self._buffer) < _DIGEST_BYTES:
            raise BadSnapshot(f"is cut off after {size:,} bytes")
        if self._buffer != self.digest.digest():
            raise BadSnapshot("is damaged: it fails its SHA-256 checksum")

    def _open(self) -> bool:
        if not _MAGIC.startswith(self._buffer[: len(_MAGIC)]):
            hint = " (Nomad's cannot be restored)" if self._buffer[:2] == b"\x1f\x8b" else ""
            raise BadSnapshot(f"is not one that Roost wrote{hint}")
        if len(self._buffer) < _OPENING.size:
            return False
        _, self.version, encrypted = _OPENING.unpack(self._take(_OPENING.size))
        if self.version > FILE_VERSION:
            raise BadSnapshot(
                f"has format {self.version}, and this release reads up to {FILE_VERSION}"
            )
        if not self.version or encrypted > 1:
            raise BadSnapshot("is damaged: its header cannot be read")
        self.is_encrypted = bool(encrypted)
        if encrypted and not self._passphrase:
            raise NeedsPassphrase("is encrypted, and needs its passphrase")
        return True

    def _next_frame(self) -> bytes | None:
        if len(self._buffer) < _FRAME.size:
            return None
        damaged = f"is damaged: the part at byte {self.size:,} fails its checksum"
        length, of_length, of_data = _FRAME.unpack_from(self._buffer)
        if crc32(length.to_bytes(4)) != of_length:
            raise BadSnapshot(damaged)
        if len(self._buffer) < _FRAME.size + length:
            return None
        self._take(_FRAME.size)
        if crc32(data := self._take(length)) != of_data:
            raise BadSnapshot(damaged)
        return data

    def _take(self, count: int) -> bytes:
        taken = bytes(self._buffer[:count])
        del self._buffer[:count]
        self.digest.update(taken)
        self.size += count
        return taken


class Decoder:
    """Takes a file's frames, and gives its rows. Act on none before `finish`."""

    def __init__(self) -> None:
        self._manifest: Manifest | None = None
        self._tables = Tables()
        self._rows: Counter[str] = Counter()

    def decode(self, frame: bytes) -> Batch | None:
        """None for the manifest."""
        try:
            if self._manifest is None:
                self._manifest = msgspec.msgpack.decode(frame, type=Manifest)
                return None
            part = codec.decode(frame, self._tables)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise BadSnapshot(f"is damaged: its manifest cannot be read ({error})") from None
        except codec.Unreadable as error:
            raise BadSnapshot(str(error)) from None
        self._rows.update({name: len(rows) for name, rows in part.rows.items()})
        return part

    def finish(self) -> Manifest:
        manifest = self._manifest
        if not manifest or Counter(manifest.rows) != self._rows or self._rows["clusters"] != 1:
            raise BadSnapshot("is damaged: it does not hold the records that its manifest lists")
        return manifest


def _framed(data: bytes) -> bytes:
    return _FRAME.pack(len(data), crc32(len(data).to_bytes(4)), crc32(data)) + data


def _sealed(frames: Iterable[bytes], passphrase: bytes) -> Iterator[bytes]:
    yield (salt := os.urandom(_SALT_BYTES))
    yield from map(_Cipher(passphrase, salt).seal, frames)


class _Cipher:
    """AES-256-GCM. Each file has a key of its own, so a frame's number can be its nonce."""

    def __init__(self, passphrase: bytes, salt: bytes) -> None:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM  # Slow to import.

        key = hashlib.scrypt(
            passphrase, salt=salt, n=_SCRYPT_COST, r=8, p=1, maxmem=2**28, dklen=32
        )
        self._aes = AESGCM(key)
        self._frames = 0

    def seal(self, plain: bytes) -> bytes:
        return self._aes.encrypt(self._next_nonce(), plain, None)

    def unseal(self, sealed: bytes) -> bytes:
        from cryptography.exceptions import InvalidTag

        try:
            return self._aes.decrypt(self._next_nonce(), sealed, None)
        except InvalidTag:
            if self._frames == 1:
                raise BadSnapshot("was encrypted with another passphrase") from None
            raise BadSnapshot("is damaged: it was altered after it was encrypted") from None

    def _next_nonce(self) -> bytes:
        self._frames += 1
        return self._frames.to_bytes(12)
