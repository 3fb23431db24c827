"""Keeps what a node says of its machine current: cores, memory, addresses, drivers, networking."""

import asyncio
import logging
from collections.abc import Callable, Mapping

from msgspec.structs import replace

from roost.host.errors import StartupError
from roost.model.node import Fingerprint
from roost.node.config import NodeConfig
from roost.node.drivers import available_drivers
from roost.node.fingerprint import at_address, fingerprint, with_abilities, with_disk
from roost.node.network.abilities import probe_abilities
from roost.node.tasks.image_holds import ImageHolds
from roost.runner.disk import DiskFacts
from roost.runner.records import AllocationRecord

log = logging.getLogger(__name__)

REFRESH_S = 30.0


class Facts:
    def __init__(self, config: NodeConfig, node_id: str, images: ImageHolds) -> None:
        """Raises StartupError."""
        self._config, self._node_id, self._images = config, node_id, images
        self.drivers = available_drivers(config, images)
        self.measured = fingerprint(config, node_id, self.drivers)
        self._abilities = probe_abilities()

    def applied_to(self, node: Fingerprint, disk: DiskFacts) -> Fingerprint:
        """Its address, meta and pool come from elsewhere, and stay."""
        fresh = replace(self.measured, meta=node.meta, node_pool=node.node_pool)
        return with_disk(with_abilities(at_address(fresh, node.address), self._abilities), disk)

    async def keep_current(
        self, records: Mapping[str, AllocationRecord], refreshed: Callable[[], None]
    ) -> None:
        complaint = ""
        while True:
            await asyncio.sleep(REFRESH_S)
            try:
                await self.refresh(records)
            except (StartupError, OSError) as error:
                if str(error) != complaint:
                    log.warning("this node goes on describing itself as it was: %s", error)
                complaint = str(error)
            else:
                complaint = ""
            refreshed()

    async def refresh(self, records: Mapping[str, AllocationRecord]) -> None:
        """What tasks rely on is not withdrawn, for the server would stop system jobs that run."""
        found = await asyncio.to_thread(available_drivers, self._config, self._images)
        live = (each for each in records.values() if not each.has_ended)
        in_use = {task.driver for each in live for task in each.group.tasks}
        self.drivers |= {n: d for n, d in found.items() if d.status().detected or n not in in_use}
        if not self._abilities.overlay:
            abilities = await asyncio.to_thread(probe_abilities)
            if abilities.bridge or not self._abilities.bridge:
                self._abilities = abilities
        self.measured = await asyncio.to_thread(
            fingerprint, self._config, self._node_id, self.drivers
        )
