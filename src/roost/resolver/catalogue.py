"""The service catalogue, as the agent last wrote it down."""

import asyncio
from pathlib import Path
from typing import NamedTuple

from roost.resolver import wire

_LOOKS, _LOOK_INTERVAL_S = 20, 0.1


class CatalogueFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._version: tuple[int, int] | None = None
        self._known = wire.Catalogue({}, None)

    def current(self) -> wire.Catalogue:
        try:
            status = self._path.stat()
        except OSError:
            return wire.Catalogue({}, None)
        if (version := (status.st_ino, status.st_mtime_ns)) != self._version:
            self._version, self._known = version, wire.read_catalogue(self._path)
        return self._known


class View(NamedTuple):
    """What one allocation may see of it."""

    file: CatalogueFile
    allocation: str

    async def instances(self) -> wire.Instances | None:
        """Waits a moment for them, since a new task may be quicker than the agent."""
        for _ in range(_LOOKS):
            askers, services = self.file.current()
            if services is not None and self.allocation in askers:
                return services.get(askers[self.allocation], {})
            await asyncio.sleep(_LOOK_INTERVAL_S)
        return None
