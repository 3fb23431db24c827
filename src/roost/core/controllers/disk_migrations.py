"""Sticky disks that follow their slot to another node. An heir that cannot have it goes on."""

from collections.abc import Iterable

from roost.core import disks
from roost.core.controllers.base import Changes, SimpleController


class DiskMigrations(SimpleController):
    name = "disk migrations"

    def keys(self) -> Iterable[str]:
        return [each.id for each in self.work.awaiting_disks[True]]

    def woken_by(self, changes: Changes) -> Iterable[str]:
        work = self.work
        if not (work.awaiting_disks[True] or work.leaving_disks[True]):
            return ()
        if changes[work.nodes] or changes[work.disks]:
            return self.keys()
        jobs = {each.job for each in changes.rows(work.allocations)}
        heirs = [each.id for each in work.awaiting_disks[True] if each.job in jobs]
        return [*heirs, *(each.heir_id for each in work.leaving_disks[True] if each.job in jobs)]

    def settle(self, key: str) -> int | None:
        work = self.work
        heir = work.allocations.get(key)
        disk = work.disks.get(heir.awaited_disk) if heir and heir.live else None
        node = work.nodes.get(disk.node_id) if disk else None
        if not (heir and disk and node and node.status == "ready"):
            disks.end_migration(work, key)
        elif not ((owner := work.allocations.get(disk.id)) and not owner.ended):
            work.update(work.disks, disk, heir_id=disk.heir_id or heir.id)
        elif owner.live and not heir.after:  # It started first, and the other runs on for now.
            disks.end_migration(work, key)
        return None
