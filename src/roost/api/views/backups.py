"""Backups, their schedules, and restores."""

from collections.abc import Callable

from roost.api.views import Json
from roost.api.views.fields import stamps
from roost.core.backups.schedules import Schedule
from roost.model.backup import Archive, Backup, Restore, Scope
from roost.state.tables import Tables


def backup_view(state: Tables, shows: Callable[[str], bool], backup: Backup) -> Json:
    """Of the cluster's, a caller sees the volumes of its own namespaces."""
    outcome = backup.outcome
    return {
        "ID": backup.id,
        **_scope(backup.scope),
        "Scheduled": bool(backup.scheduled_by),
        "Status": "partial" if backup.stage == "done" and backup.trouble else backup.stage,
        "Error": outcome.error,
        "TakenTime": outcome.taken_ns,
        "Volumes": [_archive(state, e) for e in outcome.archives if shows(e.spec.namespace)],
        "Omitted": [each.text for each in outcome.omissions if shows(each.namespace)],
        **stamps(backup),
    }


def _scope(scope: Scope) -> Json:
    return {"Kind": scope.kind, "Namespace": scope.namespace, "Name": scope.name, "Of": str(scope)}


def _archive(state: Tables, archive: Archive) -> Json:
    return {
        "Name": archive.spec.name,
        "Namespace": archive.spec.namespace,
        "Lineage": archive.lineage,
        "NodeName": state.node_name(archive.node_id),
        "SizeBytes": archive.size_bytes,
        "Consistency": archive.consistency if archive.snapshot_id else "",
        "Snapshot": archive.snapshot_id,
        "Error": archive.error,
    }


def schedule_view(state: Tables, schedule: Schedule, now_ns: int) -> Json:
    last = schedule.last_whole(state)
    return {
        **_scope(schedule.scope),
        "Schedule": schedule.policy.schedule,
        "Keep": schedule.policy.keep,
        "LastTime": last.outcome.taken_ns if last else None,
        "NextTime": schedule.due_ns(state) if state.repository else None,
        "Omitted": [each.text for each in last.outcome.omissions] if last else [],
        "Trouble": schedule.trouble(state, now_ns),
    }


def restore_view(state: Tables, restore: Restore) -> Json:
    return {
        "ID": restore.id,
        "RequestID": restore.request_id,
        "BackupID": restore.backup_id,
        "Namespace": restore.archive.spec.namespace,
        "Name": restore.name,
        "VolumeID": restore.volume_id,
        "ReplacedID": restore.replaced_id,
        "NodeName": state.node_name(restore.node_id),
        "Stage": restore.stage,
        "Description": state.error_of("restores", restore.id) or restore.reason,
        **stamps(restore),
    }
