"""The agent's line to its keeper, which is taken up again whenever the keeper goes."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from pathlib import Path

from roost.keeper import wire
from roost.node.tasks.keeper_client import KeeperClient, KeeperError
from roost.node.tasks.keeper_messages import run_event
from roost.runner.events import Event, RunsListed

log = logging.getLogger(__name__)

_RETRY_S = 1.0


class KeeperLine:
    def __init__(
        self,
        folder: Path,
        inherited: Mapping[str, str],
        tell: Callable[[Event], None],
        connected: Callable[[], None],
    ) -> None:
        self.pids: dict[str, int] = {}  # Of each run's main process.
        self._folder, self._inherited = folder, inherited
        self._tell, self._connected = tell, connected
        self._keeper: KeeperClient | None = None

    async def connect(self) -> None:
        """Raises KeeperError."""
        try:
            self._keeper = keeper = await KeeperClient.connect(self._folder, self._inherited)
        except OSError as error:
            raise KeeperError(f"cannot reach the keeper in {self._folder}: {error}") from None
        for status in keeper.statuses:
            self._hear(status)
        self._tell(RunsListed(tuple(keeper.runs)))
        self._connected()

    def send(self, message: wire.Order) -> None:
        if self._keeper:
            self._keeper.send(message)

    async def listen(self) -> None:
        while self._keeper:
            while isinstance(status := await self._keeper.receive(), wire.Status):
                self._hear(status)
            log.warning("the keeper has gone; starting another, which takes over its tasks")
            await self._reconnect()

    async def close(self, dismiss: bool) -> None:
        if self._keeper:
            await (self._keeper.dismiss() if dismiss else self._keeper.close())

    def _hear(self, status: wire.Status) -> None:
        if status.state == "running":
            self.pids[status.run] = status.pid
        else:
            self.pids.pop(status.run, None)
        self._tell(run_event(status))

    async def _reconnect(self) -> None:
        complaint = ""
        while True:
            try:
                return await self.connect()
            except KeeperError as error:
                if str(error) != complaint:
                    complaint = str(error)
                    log.error("%s; no task can start or stop until that is mended", complaint)
            await asyncio.sleep(_RETRY_S)
