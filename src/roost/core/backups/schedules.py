"""The schedules of the cluster and of its jobs: when each is due, how it stands, what it keeps."""

from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from roost.model.backup import Archive, Backup, Scope
from roost.model.duration import format_roughly
from roost.model.hints import suggested
from roost.model.job import BackupPolicy
from roost.model.record import HOUR, MINUTE
from roost.model.registration import JobVersion
from roost.state.draft import Draft
from roost.state.tables import Tables

RETRY_NS = 15 * MINUTE
_GRACE_NS, _GRACE_WHILE_PENDING_NS = HOUR, 12 * HOUR
_FAILURES_KEPT = 3
_by_age = attrgetter("create_ns", "create_index", "id")


class Schedule(NamedTuple):
    scope: Scope
    policy: BackupPolicy
    since_ns: int

    def backups(self, state: Tables) -> list[Backup]:
        """Oldest first, whoever asked for them."""
        own = (each for each in state.backups_of[self.scope] if each.stage != "deleting")
        return sorted(own, key=_by_age)

    def due_ns(self, state: Tables) -> int | None:
        own = self.backups(state)
        if any(each.stage == "pending" for each in own):
            return None
        next_ns = self._after(max([self.since_ns, *(each.create_ns for each in own)]))
        if next_ns and own and own[-1].stage == "failed" and own[-1].scheduled_by:
            return min(next_ns, own[-1].modify_ns + RETRY_NS)
        return next_ns

    def last_whole(self, state: Tables) -> Backup | None:
        return next((each for each in reversed(self.backups(state)) if each.is_whole), None)

    def trouble(self, state: Tables, now_ns: int) -> str:
        """What needs attention, if anything does."""
        if state.repository is None:
            return "there is nowhere to put backups; run `roost backup setup`"
        own = self.backups(state)
        ended = [each for each in own if each.stage != "pending"]
        if ended and ended[-1].trouble:
            return f"the last backup failed: {ended[-1].trouble}"
        due_ns = self._after(max([self.since_ns, *(each.create_ns for each in ended)]))
        grace_ns = _GRACE_WHILE_PENDING_NS if len(ended) < len(own) else _GRACE_NS
        if due_ns and due_ns + grace_ns < now_ns:
            return f"a backup is overdue by {format_roughly(now_ns - due_ns)}"
        return ""

    def expired(self, state: Tables) -> Iterator[Backup]:
        """Whole and partial ones are counted apart, so that bad nights push out no good one."""
        own = [each for each in self.backups(state) if each.scheduled_by == owner(state)]
        for is_whole in (True, False):
            alike = [each for each in own if each.stage == "done" and each.is_whole == is_whole]
            yield from (each for each in alike[: -self.policy.keep] if not _is_last(state, each))

    def _after(self, at_ns: int) -> int | None:
        from roost.model.cron import next_backup_ns  # Start-up need not wait for the time zones.

        return next_backup_ns(self.policy, at_ns)


def owner(state: Tables) -> str:
    return f"{state.cluster.id}/{state.cluster.epoch}"


def schedules(state: Tables) -> Iterator[Schedule]:
    if (repository := state.repository) and repository.policy:
        yield Schedule(Scope("cluster"), repository.policy, repository.create_ns)
    for version in sorted(state.backed_up_versions[True], key=attrgetter("job")):
        if version is state.current_version(version.job):
            yield from schedules_of(state, version)


def schedules_of(state: Tables, version: JobVersion) -> Iterator[Schedule]:
    spec = version.spec
    for group in () if spec.stop else spec.groups:
        if group.backup:
            stating = (v for v in state.backed_up_versions[True] if v.job == version.job)
            since_ns = min(each.create_ns for each in stating)
            since_ns = max(since_ns, state.repository.create_ns if state.repository else 0)
            yield Schedule(
                Scope("job", spec.namespace, spec.id, group.name), group.backup, since_ns
            )


def old_failures(state: Tables) -> Iterator[Backup]:
    for scope in dict.fromkeys(each.scope for each in state.backups_in_stage["failed"]):
        own = sorted(state.backups_of[scope], key=_by_age)
        yield from (each for each in own[:-_FAILURES_KEPT] if each.stage == "failed")


def newest_of(state: Tables, lineage: str) -> tuple[Backup, Archive] | None:
    found = ((b, each) for b in state.backups for each in b.usable if each.lineage == lineage)
    return max(found, key=lambda each: (each[0].outcome.taken_ns, each[0].id), default=None)


def restore_hint(work: Draft, lineage: str, *flags: str) -> str:
    """Begins a sentence about the newest backup of that data, if there is one."""
    if (newest := newest_of(work, lineage)) is None:
        return ""
    backup, spec = newest[0], newest[1].spec
    hint = suggested("backup restore", spec.namespace, backup.id[:8], "--volume", spec.name, *flags)
    age = format_roughly(work.now_ns - backup.outcome.taken_ns)
    return f"`{hint}` restores its newest backup, from {age} ago"


def _is_last(state: Tables, backup: Backup) -> bool:
    """Whether it has the newest copy of data that still exists."""
    later = (each for each in state.backups_of[backup.scope] if _by_age(each) > _by_age(backup))
    covered = {archive.lineage for each in later for archive in each.usable}
    if not (own := {each.lineage for each in backup.usable} - covered):
        return False
    existing = {each.lineage for each in state.volumes if each.has_data}
    return any((e := newest_of(state, each)) and e[0] is backup for each in own & existing)
