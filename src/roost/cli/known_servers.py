"""The servers that a command may use: those that it was given, and those that they once named.

What an address named is kept in a file, for the day on which it does not answer. Where there is a
choice, a server must first answer a question that carries no token, so that no write is lost on a
frozen one; and one that was only learned must then name the same cluster.
"""

import contextlib
import functools
import json
import os
import socket
import threading
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, urlsplit

from roost.cli.cluster import as_url, is_private, state_folder
from roost.cli.command import Failure
from roost.cli.connection import ERRORS, connect
from roost.model.server_members import CLUSTER_HEADER

_FORMAT = 1
_MAX_LEARNED = 9
_PROBE_PATH = "/v1/agent/health"
# Longer than a frozen leader keeps its lease, or the next server would pass a write on to it.
_PROBE_S = 4.0
_WATCH_INTERVAL_S = 2.0


class KnownServers:
    def __init__(self, given: str, ca_file: Path | None = None) -> None:
        self._given, self._ca_file = given.split(","), ca_file
        self._file = state_folder() / "servers" / quote(given, safe="")
        self._cluster_id, self._learned = self._load()
        self.addresses = list(dict.fromkeys(self._given + self._learned))
        """The likeliest first."""

    def try_last(self, address: str) -> None:
        self.addresses = sorted(self.addresses, key=lambda each: each == address)

    def check(self, address: str, timeout_s: float) -> None:
        """Raises one of ERRORS, if there is a choice and this is a bad one."""
        if len(self.addresses) > 1:
            cluster_id = _probe(address, min(timeout_s, _PROBE_S), self._ca_file)
            if address not in self._given and cluster_id != self._cluster_id:
                raise ValueError("it now serves another cluster")

    @contextlib.contextmanager
    def watching(self, address: str, connection: socket.socket) -> Iterator[None]:
        """Breaks the connection if its server freezes, and there is another to go to."""
        finished = threading.Event()

        def watch() -> None:
            try:
                while not finished.wait(_WATCH_INTERVAL_S):
                    if len(self.addresses) > 1:
                        _probe(address, _PROBE_S, self._ca_file)
            except TimeoutError:
                with contextlib.suppress(OSError):  # Below TLS, whose state is another thread's.
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)
            except ERRORS:
                pass  # A server that is stopping takes no new connection, and finishes this one.

        if len(self.addresses) > 1:
            threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            finished.set()

    def learn(self, cluster_id: str, named: str) -> None:
        """From an answer. Those named before are kept, since a server that is down is not named."""
        earlier = self._learned if cluster_id == self._cluster_id else []
        learned = list(dict.fromkeys(self._usable(named.split(",")) + earlier))[:_MAX_LEARNED]
        if (cluster_id, set(learned)) == (self._cluster_id, set(self._learned)):
            return
        if not (learned or self._learned):
            return
        self._cluster_id, self._learned = cluster_id, learned
        known = self._given + learned
        self.addresses = [each for each in dict.fromkeys(self.addresses + known) if each in known]
        with contextlib.suppress(OSError):  # Then the next command has only what it is given.
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft = self._file.with_name(f"{os.urandom(8).hex()}.new")
            draft.touch(0o600)
            draft.write_text(json.dumps({"format": _FORMAT, "id": cluster_id, "servers": learned}))
            try:
                draft.replace(self._file)
            finally:
                draft.unlink(missing_ok=True)

    def _load(self) -> tuple[str, list[str]]:
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            with self._file.open() as file:
                status, kept = os.fstat(file.fileno()), json.load(file)
            if is_private(status) and kept["format"] == _FORMAT and kept["id"]:
                return kept["id"], self._usable(kept["servers"])
        return "", []

    def _usable(self, named: list[str]) -> list[str]:
        """A command that was given TLS never does without."""
        needs_tls, usable = all(each.startswith("https:") for each in self._given), []
        for each in named:
            with contextlib.suppress(Failure):
                if (url := as_url(str(each))).startswith("https:") or not needs_tls:
                    usable.append(url)
        return usable


known_servers = functools.cache(KnownServers)
"""Shared by a command's clients, so that a dead server is waited for once."""


def _probe(address: str, timeout_s: float, ca_file: Path | None) -> str | None:
    """The id of the server's cluster. Any answer shows that it lives."""
    with contextlib.closing(connect(address, timeout_s, ca_file)) as connection:
        connection.send("GET", urlsplit(address).path + _PROBE_PATH, {})
        return connection.receive().header(CLUSTER_HEADER) or None
