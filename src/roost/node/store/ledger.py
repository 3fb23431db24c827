"""Keeps the node's store up with its runner, and remembers what a failing store has yet to take.

The keeper is told to forget an exit only once the record that tells of it is stored.
"""

import asyncio
import logging
from collections.abc import Callable

from roost.model.messages import Stamp
from roost.model.overlay import Overlay
from roost.node.store.database import Store, StoreError
from roost.runner.events import ReleaseRun, Wire
from roost.runner.node import Actions
from roost.runner.records import AllocationRecord

log = logging.getLogger(__name__)

_RETRY_S = 1.0


class Ledger:
    def __init__(
        self, store: Store, address: Callable[[], str], release: Callable[[str], None]
    ) -> None:
        self.stamp = store.stamp
        self.error = ""  # Why the last write failed.
        self._store, self._address, self._release = store, address, release
        self._overlay = store.overlay
        self._stored = (store.stamp, store.address, store.overlay)
        self._unstored: dict[str, AllocationRecord | None] = {}  # None is a deletion.
        self._unreleased: list[str] = []
        self._failed = asyncio.Event()

    def enter(self, actions: Actions) -> None:
        self._unstored |= dict.fromkeys(actions.delete)
        self._unstored |= {record.id: record for record in actions.store}
        for effect in actions.effects:
            if isinstance(effect, ReleaseRun):
                self._unreleased.append(effect.run)
            elif isinstance(effect, Wire):
                self._overlay = effect.overlay
        if self._unstored or self._unreleased or self._stored != self._to_store:
            self._save()

    async def keep_trying(self, tried: Callable[[], None]) -> None:
        while await self._failed.wait():
            await asyncio.sleep(_RETRY_S)
            self._failed.clear()
            self._save()
            tried()

    @property
    def _to_store(self) -> tuple[Stamp | None, str, Overlay | None]:
        return self.stamp, self._address(), self._overlay

    def _save(self) -> None:
        records = [record for record in self._unstored.values() if record]
        deleted = [id for id, record in self._unstored.items() if not record]
        try:
            self._store.write(self.stamp, self._address(), records, deleted, self._overlay)
        except StoreError as error:
            if not self.error:
                log.error("cannot store the node's state, so no task can start: %s", error)
            self.error = str(error)
            self._failed.set()
            return
        self._stored = self._to_store
        for run in self._unreleased:
            self._release(run)
        self._unstored, self._unreleased, self.error = {}, [], ""
