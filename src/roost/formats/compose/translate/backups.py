"""A service's `x-roost-backup`. Docker ignores keys that begin with x-."""

from roost.formats.compose.translate.part import Part
from roost.model.job import BackupPolicy


def backup(service: Part) -> BackupPolicy | None:
    given, usual = service["x-roost-backup"], BackupPolicy()
    if not given.is_set:
        return None
    words = given["command"].texts
    policy = BackupPolicy(
        schedule=given["schedule"].text or usual.schedule,
        time_zone=given["time_zone"].text,
        keep=given["keep"].count(usual.keep),
        command=("/bin/sh", "-ec", *words) if len(words) == 1 else tuple(words),
    )
    return given.gives(policy)
