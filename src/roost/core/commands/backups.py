"""Commands about backups. The repository is the truth, and the records follow it."""

from collections.abc import Iterable

from roost.core.backups import restores
from roost.core.commands.keyring import check_key
from roost.core.commands.namespaces import check_exists
from roost.core.commands.nodes import known_node
from roost.core.workspace import Workspace
from roost.model.backup import (
    Backup,
    DeleteBackup,
    DeleteRepository,
    Listed,
    NoteBackup,
    NoteRepository,
    NoteRestore,
    PutRepository,
    Repository,
    RestoreBackup,
    TakeBackup,
)
from roost.model.commands import Conflict, NotFound, Receipt, Refused
from roost.model.problem import did_you_mean, quoted


def put_repository(work: Workspace, command: PutRepository) -> Receipt:
    check_key(work, command.key_id)
    secrets = {"key_id": command.key_id, "sealed": command.sealed}
    if (old := work.repository) and old.location == command.location:
        work.update(work.repositories, old, policy=command.policy, error="", **secrets)
        return Receipt(work.index)
    delete_repository(work, DeleteRepository())
    new = Repository(
        location=command.location,
        key_id=command.key_id,
        sealed=command.sealed,
        policy=command.policy,
        **work.birth(),
    )
    work.put(work.repositories, new)
    _follow(work, command.backups)
    return Receipt(work.index)


def delete_repository(work: Workspace, _: DeleteRepository) -> Receipt:
    if work.active_restores[True]:
        raise Conflict("a restore from the present repository is under way")
    for each in list(work.backups):
        work.delete(work.backups, each)
    if work.repository:
        work.delete(work.repositories, work.repository)
    return Receipt(work.index)


def note_repository(work: Workspace, command: NoteRepository) -> Receipt:
    if work.repository:
        work.update(work.repositories, work.repository, error=command.error)
    if not command.error:
        _follow(work, command.backups)
    return Receipt(work.index)


def _follow(work: Workspace, found: Iterable[Listed]) -> None:
    listed = {each.id: each for each in found}
    for gone in [each for each in work.backups if each.id not in listed]:
        if gone.stage in ("done", "deleting"):
            work.delete(work.backups, gone)
    for each in listed.values():
        if (known := work.backups.get(each.id)) is None:
            birth = work.birth() | {"create_ns": each.outcome.taken_ns}
            new = Backup(id=each.id, scope=each.scope, scheduled_by=each.scheduled_by, **birth)
            known = work.put(work.backups, new)
        if known.stage != "deleting":
            work.update(work.backups, known, stage="done", outcome=each.outcome)


def take(work: Workspace, command: TakeBackup) -> Receipt:
    if work.repository is None:
        raise Refused("there is nowhere to put backups; run `roost backup setup`")
    if any(each.stage == "pending" for each in work.backups_of[command.scope]):
        raise Conflict(f"a backup of {command.scope} is under way already")
    work.put(work.backups, Backup(id=command.id, scope=command.scope, **work.birth()))
    return Receipt(work.index)


def note(work: Workspace, command: NoteBackup) -> Receipt:
    if (backup := work.backups.get(command.id)) and backup.stage == "pending":
        stage = "done" if command.outcome.snapshot_id else "failed"
        work.update(work.backups, backup, stage=stage, outcome=command.outcome)
    return Receipt(work.index)


def delete(work: Workspace, command: DeleteBackup) -> Receipt:
    backup = _known(work, command.id)
    if any(each.backup_id == backup.id for each in work.active_restores[True]):
        raise Conflict("it is being restored")
    if backup.stage == "failed":
        work.delete(work.backups, backup)
    else:
        work.update(work.backups, backup, stage="deleting")
    return Receipt(work.index)


def restore(work: Workspace, command: RestoreBackup) -> Receipt:
    backup = _known(work, command.backup_id)
    if work.awaits_data:
        raise Conflict("the restored server waits for nodes to say what data they have; try again")
    usable = [each for each in backup.usable if command.namespace in ("", each.spec.namespace)]
    archives = [each for each in usable if command.volume in ("", each.spec.name)]
    if not archives:
        hint = did_you_mean(command.volume, (each.spec.name for each in usable))
        which = f" named {quoted(command.volume)}{hint}" if command.volume else ""
        raise NotFound(f"backup {backup.id[:8]} has no volume{which}")
    for each in archives:
        check_exists(work, each.spec.namespace)
    if command.node_id:
        known_node(work, command.node_id)
    restores.begin(work, command, archives)
    return Receipt(work.index)


def note_restore(work: Workspace, command: NoteRestore) -> Receipt:
    restore = work.restores.get(command.id)
    if restore is None or restore.stage != "filling":
        return Receipt(work.index)
    if command.error:
        restores.fail(work, restore.request_id, f"{restore.name}: {command.error}")
    elif volume := work.volumes.get(restore.volume_id):
        work.update(work.volumes, volume, path=command.path)
        work.update(work.restores, restore, stage="filled")
    return Receipt(work.index)


def _known(work: Workspace, id: str) -> Backup:
    backup = work.backups.get(id)
    if backup is None or backup.stage == "deleting":
        raise NotFound(f"backup {quoted(id)} not found")
    return backup
