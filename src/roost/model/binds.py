"""The folders and files of its node in which a group may keep data."""

from collections.abc import Mapping
from typing import NamedTuple

from roost.model.allowances import lies_in
from roost.model.container.fields import Fields
from roost.model.container.mounts import Mount, read_mounts
from roost.model.job import Group, Job, Task, VolumeRequest
from roost.model.stack import STACK_META
from roost.model.volume import KEPT

# What every machine has its own of. Compose files often mount these without `:ro`.
_SYSTEM_PATHS = (
    *("/dev", "/proc", "/sys", "/run", "/var/run", "/lib/modules", "/usr/lib/modules"),
    *("/etc/localtime", "/etc/timezone", "/usr/share/zoneinfo", "/etc/machine-id"),
    *("/etc/hosts", "/etc/hostname", "/etc/resolv.conf", "/etc/passwd", "/etc/group"),
    *("/etc/ssl/certs", "/tmp/.X11-unix"),
)
_REMOVABLE_DISKS = ("/run/media",)
# A folder's name may have a dot too, as "conf.d" and "example.com" do.
FILE_SUFFIXES = {
    *(".cfg", ".cnf", ".conf", ".config", ".env", ".ini", ".json", ".properties", ".toml"),
    *(".xml", ".yaml", ".yml", ".html", ".php", ".py", ".rb", ".sh", ".sql", ".gz", ".txt"),
    *(".crt", ".key", ".pem", ".log", ".sock", ".sqlite", ".sqlite3"),
}


class Bind(NamedTuple):
    path: str  # It may hold references, which its node fills in.
    writable: bool


def mounts_of(group: Group) -> list[Mount]:
    return [mount for task in group.tasks for mount in mounts_of_task(task)]


def mounts_of_task(task: Task) -> tuple[Mount, ...]:
    """They are read as if filled in, so that a path with a reference is not left out."""
    return read_mounts(Fields(task.config, is_filled=True)) if task.runs_image else ()


def project_mounts(task: Task) -> list[Mount]:
    return [each for each in mounts_of_task(task) if each.kind == "project"]


def contents_of(group: Group) -> set[str]:
    """The digests of the manifests that it mounts."""
    return {each.content for each in mounts_of(group) if each.content}


def project_source(stack: str, path: str) -> str:
    """`path` is from the project's folder, so the data is found from any checkout."""
    return stack if path == "." else f"{stack}/{path}"


def project_volume_name(source: str) -> str:
    """A node keeps all of a stack's writable files in one volume, laid out as in the project."""
    return KEPT + source.removeprefix(KEPT).partition("/")[0]


def project_requests(group: Group) -> list[VolumeRequest]:
    """They tie no replica to a node. The claims on its paths do, once those are written."""
    names = {project_volume_name(each.source) for each in mounts_of(group) if each.is_kept}
    shared = "single-node-multi-writer"
    return [
        VolumeRequest(name=each, type="host", source=each, provision="per-node", access_mode=shared)
        for each in sorted(names)
    ]


def binds_of(group: Group) -> list[Bind]:
    found: dict[str, bool] = {}
    for mount in mounts_of(group):
        if mount.is_kept or (mount.kind == "host" and may_hold_data(mount.source)):
            path = KEPT + mount.source if mount.is_kept else mount.source
            found[path] = found.get(path, False) or not mount.read_only
    return [Bind(*each) for each in sorted(found.items())]


def tying_binds(job: Job, group: Group) -> list[Bind]:
    """Those that keep a replica on a node. A job file's keep Nomad's meaning, and do not."""
    return binds_of(group) if STACK_META in job.meta and not job.on_every_node else []


def written_paths(binds: list[Bind]) -> list[str]:
    return [each.path for each in binds if each.writable]


def is_shared(shared_paths: Mapping[str, bool], path: str) -> bool:
    """The longest of a node's `shared_paths` that holds the path decides."""
    holders = (each for each in shared_paths if lies_in(path, (each,)))
    return shared_paths.get(max(holders, key=len, default=""), False)


def may_hold_data(path: str) -> bool:
    is_system = path == "/" or lies_in(path, _SYSTEM_PATHS)
    return not is_system or lies_in(path, _REMOVABLE_DISKS)
