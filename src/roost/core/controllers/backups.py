"""Asking for the backups that are due, expiring old ones, and carrying out restores."""

from collections.abc import Iterable

from roost.core.agenda import earliest
from roost.core.backups import restores, schedules
from roost.core.controllers.base import Changes, SimpleController
from roost.model.backup import Backup
from roost.model.record import HOUR

_ALL = "all"
_RESTORE_KEPT_NS = 24 * HOUR


class Backups(SimpleController):
    name = "backups"

    def keys(self) -> Iterable[str]:
        return [_ALL] if self.work.repositories else []

    def woken_by(self, changes: Changes) -> Iterable[str]:
        work = self.work
        if not work.repositories:
            return ()
        versions = changes.rows(work.versions)
        has_news = changes[work.backups] or changes[work.repositories]
        return (
            self.keys()
            if has_news or any(g.backup for v in versions for g in v.spec.groups)
            else ()
        )

    def settle(self, key: str) -> int | None:
        work, next_ns = self.work, None
        for each in list(schedules.old_failures(work)):
            work.delete(work.backups, each)
        in_use = {each.backup_id for each in work.active_restores[True]}
        for schedule in list(schedules.schedules(work)) if work.repositories else ():
            for each in [each for each in schedule.expired(work) if each.id not in in_use]:
                work.update(work.backups, each, stage="deleting")
            due_ns = schedule.due_ns(work)
            if due_ns and due_ns <= work.now_ns:
                owner, id = schedules.owner(work), work.new_id()
                backup = Backup(id=id, scope=schedule.scope, scheduled_by=owner, **work.birth())
                work.put(work.backups, backup)
            else:
                next_ns = earliest(next_ns, due_ns)
        return next_ns


class Restores(SimpleController):
    name = "restores"

    def keys(self) -> Iterable[str]:
        return [each.id for each in self.work.restores]

    def woken_by(self, changes: Changes) -> Iterable[str]:
        work = self.work
        if changes.collects_garbage(work):
            return self.keys()
        return [each.id for each in (*changes.rows(work.restores), *work.active_restores[True])]

    def settle(self, key: str) -> int | None:
        work = self.work
        restore = work.restores.get(key)
        if restore is None:
            return None
        until_ns = restore.modify_ns + _RESTORE_KEPT_NS
        if restore.active:
            restores.advance(work, restore.request_id)
        elif until_ns > work.now_ns and restore.modify_ns > work.cluster.collected_ns:
            return until_ns
        else:
            work.delete(work.restores, restore)
        return None
