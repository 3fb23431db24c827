"""The clusters that a user has saved by name, and which of them is in use.

One private file has their addresses and tokens. Each authority is a file of its own beside it, so
that `roost authority update` and other programs treat it as any other copy of ca.pem.
"""

import contextlib
import fcntl
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from roost.cli.command import Failure
from roost.model.problem import did_you_mean, quoted

FILE = Path("roost", "clusters.json")  # In the user's configuration folder.
_FORMAT = 1


class Cluster(NamedTuple):
    address: str  # Or several, with commas.
    token: str
    ca_file: Path | None = None  # Without one, the machine's authorities are trusted.


class SavedClusters:
    """Raises Failure for a file that is damaged, or that others could read or have written."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.current = ""
        self.by_name: dict[str, Cluster] = {}
        with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            self._load()

    def named(self, name: str) -> Cluster:
        if name not in self.by_name:
            hint = did_you_mean(name, self.by_name) or "; `roost cluster list` names them"
            raise Failure(f"no cluster is saved as {quoted(name)}{hint}")
        return self.by_name[name]

    def at(self, address: str) -> Cluster | None:
        """The one that has each of these addresses. Of several, the one in use goes first."""
        names = sorted(self.by_name, key=lambda name: name != self.current)
        clusters = (self.by_name[name] for name in names)
        wanted = set(address.split(","))
        return next((each for each in clusters if wanted <= set(each.address.split(","))), None)

    def put(self, name: str, address: str, token: str, authority_pem: str) -> None:
        """The first cluster is put in use, and no later one."""
        from roost.host.data_folder import write_secret

        ca_file = self._ca_file(name)
        if authority_pem:
            ca_file.parent.mkdir(mode=0o700, exist_ok=True)
            write_secret(ca_file, authority_pem.rstrip())
        else:
            ca_file.unlink(missing_ok=True)
        if not self.by_name:
            self.current = name
        self.by_name[name] = Cluster(address, token, ca_file if authority_pem else None)

    def remove(self, name: str) -> None:
        """No other takes its place, or the next command would change a cluster unasked."""
        self.named(name)
        self._ca_file(name).unlink(missing_ok=True)
        del self.by_name[name]
        if self.current == name:
            self.current = ""

    def _ca_file(self, name: str) -> Path:
        return self.path.with_name("authorities") / f"{name}.pem"

    def _load(self) -> None:
        with self.path.open("rb") as file:
            status, content = os.fstat(file.fileno()), file.read()
        # Root reads a user's own when `sudo` has kept HOME.
        if status.st_mode & 0o077 or os.geteuid() not in (0, status.st_uid):
            raise Failure(f"{self.path} holds tokens, so it must be yours and have mode 0600")
        try:
            kept = json.loads(content)
            if kept["format"] > _FORMAT:
                raise Failure(f"{self.path} was written by a newer Roost; upgrade this one")
            self.current = kept["current"]
            for name, each in kept["clusters"].items():
                if not (each["address"] + each["token"]).isprintable():
                    raise ValueError
                ca_file = self._ca_file(name) if each["has_authority"] else None
                self.by_name[name] = Cluster(each["address"], each["token"], ca_file)
            if self.current not in ("", *self.by_name):
                raise ValueError
        except (ValueError, LookupError, TypeError, AttributeError):
            raise Failure(
                f"{self.path} is damaged; remove it, and save your clusters again"
            ) from None

    def _text(self) -> str:
        clusters = {
            name: {"address": address, "token": token, "has_authority": bool(ca_file)}
            for name, (address, token, ca_file) in sorted(self.by_name.items())
        }
        kept = {"format": _FORMAT, "current": self.current, "clusters": clusters}
        return json.dumps(kept, indent=2)


@contextlib.contextmanager
def changing(path: Path) -> Iterator[SavedClusters]:
    """Writes what the block leaves, unless it raises. Two commands take turns."""
    from roost.host.data_folder import write_secret

    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = os.open(path.parent, os.O_DIRECTORY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        if path.exists() and path.stat().st_uid != os.geteuid():
            raise Failure(f"{path} is another user's; run this command as that user")
        saved = SavedClusters(path)
        yield saved
        write_secret(path, saved._text())
    finally:
        os.close(folder)
