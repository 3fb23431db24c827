"""Finding the root key, which opens the journal and the variables.

It is the --key-file, or else is derived from the administrator's first token and kept in the data
folder. Either of the last two is enough, so losing one of them loses nothing. No key is taken up
that does not open the variables, so a start with the wrong one locks nobody out.

A rotation's key waits beside the old one, in a file whose name ends in `.next`, and is tried at
every start. It replaces `root-key` only once the journal has changed over to it. A --key-file and
its `.next` are the operator's, and are never written.
"""

import hashlib
import hmac
import logging
import os
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from roost.host.data_folder import unusable_folder, write_secret
from roost.host.errors import StartupError
from roost.journal.contract import JournalError
from roost.journal.sealing import JournalKey
from roost.model.cluster import Cluster
from roost.model.commands import Refused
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
        self._keyring: Keyring | None = None
        self._operators = [self._given] if self._given else []  # All that the files have held.
        self.file = config.key_file or self._path
        self.next_file = next_file_of(self.file)

    def find(self, salt: str, fits: Callable[[bytes], bool]) -> JournalKey:
        # A lone server may change over to a key file. One of several would shut out the rest.
        only_given = self._given and self._config.store
        own = [] if only_given else self._own_secrets(salt, self._tokens())
        for secret in filter(None, (*self._operators_secrets(), *own)):
            if fits(secret):
                return self._adopt(JournalKey(salt, secret))
        raise Unreadable(
            f"is encrypted, and this server lacks the key of cluster {salt}; start it with the "
            f"cluster's --key-file or first ROOST_TOKEN, or put {self._path} back. After a "
            f"rotation only the new key will do: copy another server's to {self.file}. Nothing "
            "was changed. If the key is gone for good, restore a snapshot into an empty store"
        )

    def choose(self, cluster: Cluster) -> JournalKey | None:
        salt = cluster.key_salt or cluster.id
        found = None if self._given else self._found
        if found and found.salt == salt and self._opens(found.secret, cluster):
            return found
        tokens = [
            each for each in self._tokens() if digest(os.fsdecode(each)) == cluster.token_digest
        ]
        for secret in self._operators_secrets() or self._own_secrets(salt, tokens):
            if self._opens(secret, cluster):
                return self._adopt(JournalKey(salt, secret))
        return None

    def keyring(self, cluster: Cluster) -> Keyring:
        """If no key fits, one that says so when it is used."""
        key = self.choose(cluster)
        secret = key.secret if key else self._given or self._read(self._path) or None
        self._keyring = self._keyring or Keyring(self.file, secret)
        return self._keyring

    @property
    def is_operators(self) -> bool:
        return self._given is not None

    def make_next(self) -> bytes:
        """A key to rotate to. Raises Refused if that is the operator's to provide."""
        return self._operators_next() if self._given else secrets.token_hex(32).encode()

    def next_with(self, wanted_digest: str) -> bytes | None:
        """The key that waits here, if it is the proposed one."""
        secret = self._read_next()
        return secret if secret and digest_of_key(secret) == wanted_digest else None

    def keep_next(self, secret: bytes, cluster: Cluster) -> None:
        """Once this returns, the server can start with that key. Raises Refused."""
        if self._given:
            if self._operators_next() != secret or secret not in self._operators_secrets():
                raise Refused(f"its {self.next_file} is not the same as the leader's")
            return
        try:
            if self._read_next() != secret:
                self.settle(cluster)  # The file may hold the last rotation's key, which is in use.
                write_secret(self.next_file, secret)
        except OSError as error:
            raise Refused(str(self._unusable(error))) from None

    def is_unsettled(self, cluster: Cluster) -> bool:
        """Whether `root-key` still holds the old key, though `cluster` is under the next."""
        secret = b"" if self._given else self._read_next()
        return bool(secret and cluster.keyring and self._opens(secret, cluster))

    def settle(self, cluster: Cluster) -> None:
        """Drop the old key, if the committed `cluster` no longer needs it. Raises OSError."""
        if self.is_unsettled(cluster):
            write_secret(self._path, self.next_file.read_bytes().strip())
            self.next_file.unlink()
            _log.warning("the root key was rotated; keep a copy of the new %s", self._path)

    def _opens(self, secret: bytes, cluster: Cluster) -> bool:
        return not Keyring(self._path, secret).fault(cluster)

    def _operators_secrets(self) -> list[bytes]:
        """Oldest first. One stays known though its file is overwritten, for it may be in use."""
        for path in (self.file, self.next_file) if self._given else ():
            with suppress(StartupError):
                if (secret := _read_key_file(path)) not in self._operators:
                    self._operators.append(secret)
        return self._operators

    def _operators_next(self) -> bytes:
        remedy = f"put the same new key in {self.next_file} on every server"
        if not os.path.lexists(self.next_file):
            raise Refused(f"the root key is your own --key-file, so {remedy}")
        try:
            secret = _read_key_file(self.next_file)
        except StartupError as error:
            raise Refused(str(error)) from None
        if self._found and secret == self._found.secret:
            raise Refused(
                f"{self.next_file} is the key in use; move it over {self.file}, and then {remedy}"
            )
        return secret

    def _read_next(self) -> bytes:
        try:
            return _read_key_file(self.next_file)
        except StartupError:
            return b""

    def _own_secrets(self, salt: str, tokens: list[bytes]) -> list[bytes]:
        """A token's comes first: unlike the file, it cannot be left from an earlier cluster."""
        derived = (derived_secret(salt, each) for each in tokens)
        return list(filter(None, (*derived, self._read(self._path), self._read_next())))

    def _tokens(self) -> list[bytes]:
        kept = self._read(self._config.data_dir / TOKEN_FILE)
        return list(filter(None, (os.fsencode(self._config.token or ""), kept)))

    def _adopt(self, key: JournalKey) -> JournalKey:
        # The commit that changes over to the next key may fail, so the old one stays for now.
        is_kept = self._given or key.secret == self._read_next()
        if not is_kept and (kept := self._read(self._path)) != key.secret:
            try:
                if kept:  # It may be the only copy of another cluster's key.
                    aside = self._path.with_suffix(f".{hashlib.sha256(kept).hexdigest()[:8]}")
                    self._path.replace(aside)
                    _log.warning("%s was not this cluster's key, and is now %s", self._path, aside)
                write_secret(self._path, key.secret)
            except OSError as error:
                raise self._unusable(error) from None
        if self._keyring and (not self._given or key.secret in self._operators_secrets()):
            self._keyring.change_root(key.secret)
        self._found = key
        return key

    def _read(self, path: Path) -> bytes:
        try:
            return path.read_bytes().strip() if path.exists() else b""
        except OSError as error:
            raise self._unusable(error) from None

    def _unusable(self, error: OSError) -> JournalError:
        return JournalError(str(unusable_folder(self._config.data_dir, error)))


def next_file_of(key_file: Path) -> Path:
    return key_file.with_name(f"{key_file.name}.next")


def digest_of_key(secret: bytes) -> str:
    return hmac.digest(secret, b"roost root key digest", "sha256").hex()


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
