"""Where a node's data folder was last in use, so that a copy of it starts none of its tasks."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from roost.host.data_folder import unusable_folder, write_secret
from roost.host.errors import StartupError

FILE = "origin"

_CLONE = "clone"
# A cloned disk brings the first along, but neither a virtual machine's nor a board's own number.
_MACHINE_IDS = (
    "/etc/machine-id",
    "/sys/class/dmi/id/product_uuid",
    "/proc/device-tree/serial-number",
)


class Origin:
    """Raises StartupError for a folder that a server has refused as a copy."""

    def __init__(self, data_dir: Path) -> None:
        self._data_dir, self._path = data_dir, data_dir / FILE
        try:
            self._here = _place_of(data_dir)
            last = os.fsdecode(self._path.read_bytes()).strip() if self._path.exists() else ""
        except OSError as error:
            raise unusable_folder(data_dir, error) from None
        if last == _CLONE:
            raise self._refusal(
                f"the data folder {data_dir} is a copy of another node's; give this node a new "
                "one, and it joins as a node of its own"
            )
        self.has_moved = last not in ("", self._here)
        if not last:
            self.settle()

    def settle(self) -> None:
        """Call once it is known that no other agent is this node."""
        self.has_moved = False
        self._write(self._here)

    def mark_as_clone(self, reason: str) -> StartupError:
        """For good, or it would take the node over when the original is next restarted."""
        self._write(_CLONE)
        return self._refusal(reason)

    def _refusal(self, reason: str) -> StartupError:
        return StartupError(
            f"{reason}. To take that node's place instead, stop it and delete {self._path}"
        )

    def _write(self, text: str) -> None:
        with suppress(OSError):  # A full disk must not keep a node from its tasks.
            write_secret(self._path, text)


def _place_of(data_dir: Path) -> str:
    digest = hashlib.sha256(b"%b %d" % (os.fsencode(data_dir.resolve()), data_dir.stat().st_ino))
    for each in _MACHINE_IDS:
        with suppress(OSError):
            digest.update(Path(each).read_bytes())
    return digest.hexdigest()
