"""Rules for a group, its disks and its bounds."""

from collections import defaultdict

from roost.formats.nomad.site import Site
from roost.formats.nomad.validate.job import check_parses
from roost.formats.nomad.validate.network import (
    check_images_ports,
    check_modes_agree,
    check_ports_are_distinct,
)
from roost.formats.nomad.validate.text import check_meta, check_name
from roost.model.binds import mounts_of
from roost.model.job import BackupPolicy, EphemeralDisk, Group, Scaling, VolumeRequest
from roost.model.limits import MOST_BACKUPS_KEPT
from roost.model.problem import quoted
from roost.model.volume import KEPT, NAME, PLAIN_NAME

_NOT_FOR_TYPE = {
    "batch": ("update", "rollback", "migrate"),
    "system": ("reschedule", "migrate"),
    "sysbatch": ("reschedule", "update", "rollback", "migrate"),
}
_WRITER_MODES = ("single-node-writer", "single-node-single-writer", "single-node-multi-writer")
HOST_ACCESS_MODES = ("single-node-reader-only", *_WRITER_MODES)
_CSI_ACCESS_MODES = (
    "single-node-reader-only",
    "single-node-writer",
    "multi-node-reader-only",
    "multi-node-single-writer",
    "multi-node-multi-writer",
)


def check_group(group: Group, site: Site) -> None:
    check_name(site, "name")
    site.not_negative("count", "shutdown_delay_ns")
    check_meta(site, group.meta)
    if not group.tasks:
        site.refuse("has no task")
    site.unique("tasks", "name")
    if sum(task.leader for task in group.tasks) > 1:
        site.refuse("has more than one leader task")
    check_modes_agree(site)
    check_ports_are_distinct(site)
    check_images_ports(site)
    if group.volumes:
        _check_provisions_agree(group, site)
    for field in _NOT_FOR_TYPE.get(site.job.type, ()):
        if getattr(group, field):
            site.error(field, f"is not for {site.job.type} jobs")
    if site.job.on_every_node and group.count > 1:
        site.wrong("count", f"a {site.job.type} job runs once on each node, so it must be 0 or 1")
    bounds = group.scaling
    if bounds and bounds.min <= bounds.max and not bounds.min <= group.count <= bounds.max:
        site.wrong("count", f"its scaling block allows {bounds.min} to {bounds.max}")


def check_ephemeral_disk(_: EphemeralDisk, site: Site) -> None:
    site.amount("size_mb", least=10)


def check_backup(backup: BackupPolicy, site: Site) -> None:
    from roost.model.cron import parse_cron, time_zone  # Most jobs never need the time zones.

    check_parses(site, parse_cron, backup.schedule, "schedule")
    check_parses(site, time_zone, backup.time_zone, "time_zone")
    if not 1 <= backup.keep <= MOST_BACKUPS_KEPT:
        site.wrong("keep", f"it must be from 1 to {MOST_BACKUPS_KEPT:,}")
    if not (site.group.volumes or any(each.is_kept for each in mounts_of(site.group))):
        site.refuse("has no volume to back up; a path of the node or a sticky disk is none")
    if site.job.is_parent:
        site.refuse("is not for periodic and parameterized jobs")
    names = [each.name for each in site.group.tasks if each.name]
    if names and (backup.task or (backup.command and len(names) > 1)):
        site.one_of("task", *names)


def check_scaling(scaling: Scaling, site: Site) -> None:
    if site.in_task:
        site.one_of("type", "vertical_cpu", "vertical_mem")
        return
    site.one_of("type", "horizontal")
    site.not_negative("min")
    if scaling.max < scaling.min:
        site.error("max", f"must be set, and at least {site.named('min')}")


def check_volume(volume: VolumeRequest, site: Site) -> None:
    check_name(site, "name")
    if "=" in volume.name:
        site.wrong("name", 'it names an environment variable, so it cannot hold "="')
    site.one_of("type", "host", "csi")
    site.required("source")
    for field in ("name", "source"):
        if getattr(volume, field).startswith(KEPT):
            site.wrong(field, f"{quoted(KEPT)} begins only the volume of a project's files")
    if volume.access_mode.endswith("reader-only") and not volume.read_only:
        site.wrong("access_mode", "that needs read_only = true")
    if volume.per_alloc:
        _check_per_alloc(volume, site)
    if volume.provision:
        _check_provision(volume, site)
    if volume.sticky and site.job.on_every_node:
        site.error("sticky", f"is not for {site.job.type} jobs, which stay on their nodes anyway")
    if volume.type == "host":
        site.one_of("access_mode", "", *HOST_ACCESS_MODES)
        if volume.mount_options:
            site.error("mount_options", "is for CSI volumes only")
    elif volume.type == "csi":
        _check_csi_volume(volume, site)


def _check_per_alloc(volume: VolumeRequest, site: Site) -> None:
    if volume.sticky:
        site.error("per_alloc", "cannot be used with sticky")
    if site.job.on_every_node:
        site.error("per_alloc", f"is not for {site.job.type} jobs")
    if site.group.update and site.group.update.canary > 0:
        site.error("per_alloc", "cannot be used with canaries")


def _check_provision(volume: VolumeRequest, site: Site) -> None:
    site.one_of("provision", "per-slot", "per-node", "once")
    if volume.type == "csi":
        site.error("provision", "is for host volumes only")
    if volume.per_alloc:
        site.error("per_alloc", 'cannot be used with provision; "per-slot" gives each its own')
    if volume.source:
        pattern = PLAIN_NAME if volume.provision == "per-slot" else NAME
        site.matches("source", pattern, "a volume's name is up to 128 letters, digits, _, . and -")
    if site.job.on_every_node and volume.provision in ("per-slot", "once"):
        site.wrong("provision", f'a {site.job.type} job runs on every node, so use "per-node"')
    elif volume.provision == "once" and site.group.count > 1 and not volume.is_shared:
        site.wrong(
            "provision",
            'with a count above 1, that needs read_only or access_mode "single-node-multi-writer"; '
            '"per-slot" gives each replica its own',
        )


def _check_provisions_agree(group: Group, site: Site) -> None:
    ways = defaultdict[str, set[str]](set)
    for volume in group.volumes.values():
        ways[volume.volume_name(0)].add(volume.provision)
    for volume, each in zip(group.volumes.values(), site.within("volumes"), strict=True):
        if volume.provision and len(ways[volume.volume_name(0)]) > 1:
            rule = "another volume of the group asks for that source in another way"
            each.wrong("provision", rule)


def _check_csi_volume(volume: VolumeRequest, site: Site) -> None:
    site.one_of("access_mode", *_CSI_ACCESS_MODES)
    site.one_of("attachment_mode", "file-system", "block-device")
    if volume.sticky:
        site.error("sticky", "is for host volumes only")
    if volume.attachment_mode == "block-device" and volume.mount_options:
        site.error("mount_options", "is not for block devices")
    shared = site.group.count > 1 and not volume.per_alloc
    if shared and volume.access_mode.startswith("single-node"):
        site.wrong("access_mode", "with a count above 1, that needs per_alloc = true")
