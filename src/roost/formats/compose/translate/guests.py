"""A service with `network_mode: service:HOST` is a *guest*: one more task of its host's job.

So they are on one node, in one network namespace, and are replaced together.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from roost.formats.compose.translate.part import Part
from roost.model.job import Job, Lifecycle

_OF_A_JOB = ("replicas", "mode", "placement", "update_config", "rollback_config")


def host_of(service: Part) -> Part:
    """The service itself, unless it is a guest."""
    host = service
    for _ in service.root["services"].value or ():  # A circle leads nowhere.
        kind, _, name = host["network_mode"].text.partition(":")
        if not name:
            return host
        others = host.root["services"]
        named = (each for each in others if name == _name_as(kind, each))
        if (found := next(named, None)) is None:
            break
        host = found
    return service


def _name_as(kind: str, service: Part) -> str:
    return service.name if kind == "service" else service["container_name"].text


def guests_of(service: Part) -> Iterator[Part]:
    found = service.report.of_all_services(_guests)
    return iter(found.get(service.name, ()))


def _guests(services: Part) -> dict[str, list[Part]]:
    found: dict[str, list[Part]] = {}
    for each in (each for each in services if ":" in each["network_mode"].text):
        if (host := host_of(each)).name != each.name:
            found.setdefault(host.name, []).append(each)
    return found


def with_guest(job: Job, own: Job, guest: Part) -> Job:
    """`own` is the job that the guest would have by itself."""
    group, guests = job.groups[0], own.groups[0]
    for part in filter(None, (guest["scale"], *(guest["deploy"][key] for key in _OF_A_JOB))):
        part.ignored(f"the service runs beside each replica of {group.name}")
    if guest["ports"]:
        guest["ports"].error(f"cannot be published here; publish them on {group.name}")
    for each in guest["depends_on"]:
        is_beside = host_of(each.root["services"][each.name]).name == group.name
        if is_beside and each["condition"].text not in ("", "service_started"):
            each["condition"].ignored(f"the service starts as soon as {group.name} has")
    after_host = Lifecycle(hook="poststart", sidecar=not guests.may_finish)
    task, mode = replace(guests.tasks[0], lifecycle=after_host), group.services[0].address_mode
    services = (replace(each, address_mode=mode) for each in guests.services if each.tags)
    needed = {each.job: each for each in (*guests.depends_on, *group.depends_on)}
    size_mb = group.ephemeral_disk.size_mb + guests.ephemeral_disk.size_mb
    backups = ((group.backup, group.tasks[0]), (guests.backup, task))
    backup = next((replace(e, task=e.task or its.name) for e, its in backups if e), None)
    merged = replace(
        group,
        tasks=(*group.tasks, task),
        services=(*group.services, *services),
        volumes=guests.volumes | group.volumes,
        depends_on=tuple(needed.values()),
        ephemeral_disk=replace(group.ephemeral_disk, size_mb=size_mb),
        backup=backup,
    )
    return replace(job, groups=(merged,))
