"""A container's mounts and devices, in all the forms that a `config` may give them."""

import posixpath
from typing import Any, Literal

from msgspec.structs import replace

from roost.model.container.fields import (
    Fields,
    choice,
    flag,
    matching,
    number,
    size_bytes,
    text,
    wrong,
)
from roost.model.problem import quoted
from roost.model.record import Record

REMOTE_FILE_SYSTEMS = ("nfs", "nfs4", "cifs", "smb3")
_TASK_FOLDERS = {"local": "local", "secrets": "secrets", "alloc": "../alloc"}
_UNKNOWN_SOURCE: tuple[Literal["task"], str] = ("task", "")
_PROPAGATIONS = ("private", "rprivate", "slave", "rslave")
_SHARED_PROPAGATIONS = ("shared", "rshared")
# Hints to SELinux and to Docker Desktop, neither of which has a part here.
_HINTS = ("z", "Z", "cached", "delegated", "consistent")
_volume_name = matching(r"[a-zA-Z0-9][\w.-]{0,200}", 'a name is letters, digits, "_", "." and "-"')
_digest = matching("[0-9a-f]{64}", "it must be a SHA-256 digest, in hexadecimal")
_permissions = matching("[rwm]{1,3}", 'it must be made of "r", "w" and "m"')


class Mount(Record, frozen=True):
    kind: Literal["task", "host", "volume", "tmpfs", "remote", "project", "docker-api"]
    target: str
    source: str = ""
    """By kind: a path from the task's folder, a node's path, a name if any, nothing, a share,
    a stack's name and a path in its project."""
    read_only: bool = False
    creates_source: bool = False
    is_seeded: bool = False  # If it is empty, it gets what the image has in its place.
    propagation: str = "rprivate"
    file_system: str = ""  # Of a remote one.
    options: tuple[str, ...] = ()  # As for mount(8).
    content: str = ""  # Of a project's: the digest of its manifest. None means an empty folder.
    is_kept: bool = False  # Of a project's: it is data on the node, and no read-only copy.
    subpath: str = ""  # The part of what is kept that it mounts.


class Device(Record, frozen=True):
    source: str
    target: str
    permissions: str


def read_mounts(fields: Fields) -> tuple[Mount, ...]:
    by_name = fields.one("volume_driver", choice("local"), "") == "local"
    given = (
        *fields.each("volumes", lambda value: _short_mount(value, by_name)),
        *fields.each("tmpfs", _short_tmpfs),
        *fields.blocks("mount", _long_mount),
        *fields.blocks("mounts", _long_mount),
    )
    mounts: dict[str, Mount] = {}
    for mount in given:
        if mount.target in mounts:
            fields.refuse(f"has two mounts at {quoted(mount.target)}")
        elif mount.target:
            mounts[mount.target] = mount
    return tuple(mounts.values())


def read_devices(fields: Fields) -> tuple[Device, ...]:
    if fields.holds_text("devices"):
        return fields.each("devices", _short_device)
    return fields.blocks("devices", _long_device)


def absolute_path(value: Any) -> str:
    if not text(value).startswith("/"):
        raise wrong(value, "it must be an absolute path")
    return "/" + posixpath.normpath(text(value)).lstrip("/")


def _target(value: Any) -> str:
    path = absolute_path(value)
    if path == "/" or path.split("/")[1] == "proc":
        raise wrong(value, "nothing can be mounted on / or in /proc")
    return path


def _source(value: Any) -> tuple[Literal["task", "host"], str]:
    """/local, /secrets and /alloc are the task's own, so that `${NOMAD_TASK_DIR}` may be used."""
    path = text(value)
    if path.startswith("/"):
        _, top, *rest = absolute_path(path).split("/")
        if top not in _TASK_FOLDERS:
            return "host", absolute_path(path)
        return "task", "/".join([_TASK_FOLDERS[top], *rest])
    if not path or posixpath.normpath(f"task/{path}").partition("/")[0] in ("..", "."):
        raise wrong(value, "a relative source must lie within the allocation's folder")
    return "task", posixpath.normpath(path)


def _short_mount(value: Any, by_name: bool) -> Mount:
    source, *rest = text(value).split(":")
    if not rest:
        return Mount("volume", _target(source), is_seeded=True)
    options = rest[1].split(",") if rest[1:] else []
    known = ("ro", "rw", "nocopy", *_PROPAGATIONS)
    _refuse_sharing(value, options)
    if rest[2:] or not set(options) <= {*known, *_HINTS}:
        raise wrong(value, f"it must be SOURCE:TARGET[:OPTIONS], with any of {', '.join(known)}")
    target, read_only = _target(rest[0]), "ro" in options
    if by_name and "/" not in source:
        seeded = "nocopy" not in options
        return Mount("volume", target, _volume_name(source), read_only, is_seeded=seeded)
    kind, path = _source(source)
    propagation = next((each for each in options if each in _PROPAGATIONS), "rprivate")
    return Mount(kind, target, path, read_only, creates_source=True, propagation=propagation)


def _refuse_sharing(value: Any, options: list[str]) -> None:
    if any(each in _SHARED_PROPAGATIONS for each in options):
        raise wrong(
            value,
            "shared propagation is not supported yet: what the container mounts would not reach"
            ' the node. To see only the node\'s later mounts, use "rslave"',
        )


def _propagation(value: Any) -> str:
    _refuse_sharing(value, [text(value)])
    return choice(*_PROPAGATIONS)(value)


def _short_tmpfs(value: Any) -> Mount:
    target, _, options = text(value).partition(":")
    return Mount("tmpfs", _target(target), options=_tmpfs_options(options))


def _tmpfs_options(value: Any) -> tuple[str, ...]:
    """Any other word might make the runtime mount something else, as "bind" does."""
    options = _options(value)
    flags = ("ro", "rw", "exec", "noexec", "suid", "nosuid", "dev", "nodev", "noatime", "relatime")
    valued = ("size", "mode", "uid", "gid", "nr_inodes", "nr_blocks")
    for option in options:
        if option not in flags and option.partition("=")[0] not in valued:
            raise wrong(value, f"a tmpfs has no option {quoted(option)}")
    return options


def _options(value: Any) -> tuple[str, ...]:
    return tuple(filter(None, text(value).split(",")))


def _long_mount(fields: Fields) -> Mount:
    kind = fields.one("type", choice("volume", "bind", "tmpfs", "project", "docker-api"), "volume")
    target, read_only = fields.required("target", _target), fields.one("readonly", flag, False)
    if kind == "tmpfs":
        options = fields.block("tmpfs_options", _long_tmpfs)
        return Mount("tmpfs", target, read_only=read_only, options=options)
    if kind == "docker-api":
        if target.count("/") < 2:
            fields.refuse("must lie in a folder, as /var/run/docker.sock does", "target")
        return Mount("docker-api", target)
    if kind == "project":
        source = fields.required("source", _downward_path)
        mount = Mount("project", target, source, read_only)
        return fields.block("project_options", lambda each: _project(each, mount))
    if kind == "volume":
        name = fields.one("source", _volume_name, "")
        return fields.block("volume_options", lambda each: _volume(each, target, name, read_only))
    fields.required("source", text)
    place, path = fields.one("source", _source, _UNKNOWN_SOURCE)
    propagation, creates = fields.block("bind_options", _bind_options)
    return Mount(place, target, path, read_only, creates, propagation=propagation)


def _project(fields: Fields, mount: Mount) -> Mount:
    return replace(
        mount,
        content=fields.one("content", _digest, ""),
        is_kept=fields.one("storage", choice("copy", "sticky"), "copy") == "sticky",
        subpath=fields.one("subpath", _downward_path, ""),
    )


def _downward_path(value: Any) -> str:
    if {"", ".", ".."} & set(text(value).split("/")):
        raise wrong(value, 'it must be a relative path, without "." or ".."')
    return text(value)


def _bind_options(fields: Fields) -> tuple[str, bool]:
    propagation = fields.one("propagation", _propagation, "rprivate")
    return propagation, fields.one("create_host_path", flag, False)


def _long_tmpfs(fields: Fields) -> tuple[str, ...]:
    size, mode = fields.one("size", size_bytes, 0), fields.one("mode", number(0, 0o7777), 0)
    return (*([f"size={size}"] if size else []), *([f"mode={mode:o}"] if mode else []))


def _volume(fields: Fields, target: str, name: str, read_only: bool) -> Mount:
    fields.ignore("labels", "nothing reads a volume's labels")
    is_seeded = not fields.one("no_copy", flag, False)

    def driver(config: Fields) -> Mount:
        config.one("name", choice("local"), "local")
        return config.block("options", local)

    def local(given: Fields) -> Mount:
        kind = given.one("type", choice("none", "bind", "tmpfs", *REMOTE_FILE_SYSTEMS), "")
        options, device = given.one("o", _options, ()), given.one("device", text, "")
        locked = read_only or "ro" in options
        if kind == "tmpfs":
            options = ("exec", *given.one("o", _tmpfs_options, ()))
            return Mount("tmpfs", target, read_only=locked, options=options)
        if kind in REMOTE_FILE_SYSTEMS:
            given.required("device", text)
            return Mount("remote", target, device, locked, file_system=kind, options=options)
        if not (kind or options or device):
            return Mount("volume", target, name, read_only, is_seeded=is_seeded)
        if kind != "bind" and not {"bind", "rbind"} & set(options):
            given.refuse('must hold "bind", unless the type names a file system', "o")
        if others := set(options) - {"bind", "rbind", "ro", "rw", "defaults"}:
            given.warn(f"has {quoted(min(others))}, which is ignored for a bind", "o")
        path = given.required("device", absolute_path)
        return Mount("host" if path else "task", target, path, locked, is_seeded=is_seeded)

    return fields.block("driver_config", driver)


def _short_device(value: Any) -> Device:
    source, *rest = text(value).split(":")
    permissions = _permissions(rest.pop()) if rest and not rest[-1].startswith("/") else "rwm"
    if rest[1:]:
        raise wrong(value, "it must be SOURCE[:TARGET][:PERMISSIONS]")
    return Device(absolute_path(source), _target(rest[0] if rest else source), permissions)


def _long_device(fields: Fields) -> Device:
    source = fields.required("host_path", absolute_path)
    target = fields.one("container_path", _target, source)
    return Device(source, target, fields.one("cgroup_permissions", _permissions, "rwm"))
