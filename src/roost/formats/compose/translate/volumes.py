"""A service's mounts: volumes that Roost keeps, and those that the driver makes."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any

from roost.formats.compose.translate import placeholders
from roost.formats.compose.translate.guests import host_of
from roost.formats.compose.translate.names import job_id, slug, unique_slug
from roost.formats.compose.translate.part import Part
from roost.formats.compose.translate.placeholders import Reference, filled, literal_config
from roost.formats.compose.translate.placement import is_global, most_per_node, replicas
from roost.formats.compose.translate.project_binds import ProjectBinds
from roost.formats.compose.translate.resources import size_bytes
from roost.formats.compose.translate.stack import StackVolume
from roost.model.binds import may_hold_data
from roost.model.job import VolumeMount, VolumeRequest

_SHARED = "single-node-multi-writer"
_VOLUME_NAME = re.compile(r"[A-Za-z0-9_.-]{1,128}")
_TRAEFIK = re.compile(r"(^|/)traefik([:@]|$)")
_OF_A_TASK = (placeholders.SLOT, placeholders.TASK_ID)
_LONGEST_SLUG = 40
_LOCAL_OPTIONS = ("type", "device", "o")
# In a bind mount, the driver takes a path that starts with one of these for the task's own.
_TASK_FOLDERS = (("local",), ("secrets",), ("alloc",))


@dataclass
class Storage:
    requests: dict[str, VolumeRequest] = field(default_factory=dict)
    mounts: list[VolumeMount] = field(default_factory=list)
    driver_mounts: list[dict[str, Any]] = field(default_factory=list)
    volumes: list[StackVolume] = field(default_factory=list)


def storage(service: Part, per_node: set[str], binds: ProjectBinds) -> Storage:
    found = Storage()
    for mount in mounts_of(service):
        if mount["volume"]["subpath"] and _is_mounted_by_driver(_declared(mount)):
            mount["volume"]["subpath"].error("is not for driver_opts; put it in their device")
        kind = mount["type"].one_of("volume", "bind", "tmpfs")
        if kind == "bind":
            found.driver_mounts += map(mount.gives, _binds(mount, service, binds))
        elif kind == "tmpfs":
            found.driver_mounts.append(mount.gives(_tmpfs(mount)))
        elif _is_mounted_by_driver(_declared(mount)):
            found.driver_mounts.append(mount.gives(_local_mount(mount, service)))
        else:
            _add_volume(found, mount, service, per_node)
    return found


def mounts_of(service: Part) -> list[Part]:
    """By their targets. Its own outrank those that `volumes_from` lends it."""
    found = {each["target"].text: each for each in (*_borrowed(service, ()), *service["volumes"])}
    return [found[target] for target in sorted(found)]


def _borrowed(service: Part, borrowers: tuple[str, ...]) -> Iterator[Part]:
    for given in service["volumes_from"] if service.name not in borrowers else ():
        name, _, mode = given.text.partition(":")
        if not (lender := service.root["services"][name]):
            given.wrong("it must name a service of the stack")
        elif not (lender["volumes"] or lender["volumes_from"]):
            given.error(f"finds no volumes in {name}; list there those that its image declares")
        for mount in (*_borrowed(lender, (*borrowers, service.name)), *lender["volumes"]):
            yield replace(mount, value=mount.value | {"read_only": True}) if mode == "ro" else mount


def _lenders(services: Part) -> set[str]:
    return {given.partition(":")[0] for each in services for given in each["volumes_from"].texts}


def _declared(mount: Part) -> Part:
    return mount.root["volumes"][mount["source"].text]


def _driver_mount(kind: str, mount: Part) -> dict[str, Any]:
    target = literal_config(mount["target"].text)
    return {"type": kind, "target": target, "readonly": bool(mount["read_only"])}


def _binds(mount: Part, service: Part, binds: ProjectBinds) -> Iterable[dict[str, Any]]:
    if (path := binds.host_path(mount)) is None:
        _warn_of_gathering(mount, service)
        return binds.mounts(mount)
    return [_host_bind(mount, replace(mount["source"], value=path), service)]


def _warn_of_gathering(mount: Part, service: Part) -> None:
    may_gather = not (is_global(service) or service["deploy"]["placement"]["preferences"])
    if not mount["read_only"] and may_gather and 1 < replicas(service) <= _room_on_a_node(service):
        mount.warn(
            "the replicas may all write here, so they run on one node unless the path is on shared"
            " storage; if they only read, add :ro"
        )


def _host_bind(mount: Part, on_node: Part, service: Part) -> dict[str, Any]:
    path, options = PurePath(on_node.text), mount["bind"]
    if path.name == "docker.sock":
        if _TRAEFIK.search(service["image"].text):
            return {"type": "docker-api", "target": literal_config(mount["target"].text)}
        mount.error(
            "mounts the Docker socket, but Roost's nodes run no Docker daemon, and only Traefik"
            " gets a stand-in. Remove the mount, or point the program at Roost's API as at Nomad's"
        )
    source = filled(on_node, service)
    if may_hold_data(source) and "${" not in source:
        _warn_of_gathering(mount, service)
    if path.parts[1:2] in _TASK_FOLDERS:
        return _through_local_driver(mount, {"o": "bind", "device": source}, seeded=False)
    # Only the short form, or a `bind` block, makes a missing folder.
    creates = options.is_set and options["create_host_path"].value is not False
    propagation = options["propagation"].text or "rprivate"
    bind_options = {"create_host_path": creates, "propagation": propagation}
    return _driver_mount("bind", mount) | {"source": source, "bind_options": bind_options}


def _tmpfs(mount: Part) -> dict[str, Any]:
    given = mount["tmpfs"]
    options = {"size": size_bytes(given["size"]), "mode": given["mode"].count()}
    return _driver_mount("tmpfs", mount) | {
        "tmpfs_options": {k: v for k, v in options.items() if v}
    }


def _is_mounted_by_driver(declared: Part) -> bool:
    is_local = declared["driver"].text in ("", "local")
    return is_local and any(declared["driver_opts"][key] for key in _LOCAL_OPTIONS)


def _local_mount(mount: Part, service: Part) -> dict[str, Any]:
    declared = _declared(mount)
    options = {}
    for each in declared["driver_opts"]:
        if each.name in _LOCAL_OPTIONS:
            options[each.name] = filled(each, service)
        else:
            each.ignored("the local driver's options are type, device and o")
    return _through_local_driver(mount, options, seeded=not mount["volume"]["nocopy"])


def _through_local_driver(mount: Part, options: dict[str, str], *, seeded: bool) -> dict[str, Any]:
    driver = {"name": "local", "options": options}
    volume_options = {"no_copy": not seeded, "driver_config": driver}
    return _driver_mount("volume", mount) | {"volume_options": volume_options}


def _add_volume(found: Storage, mount: Part, service: Part, per_node: set[str]) -> None:
    if mount["volume"]["nocopy"]:
        mount["volume"]["nocopy"].ignored("a new volume starts with what the image has there")
    request = _named(mount, service, per_node) if mount["source"] else _anonymous(mount, service)
    found.requests[request.name] = mount.gives(request)
    place = (_declared(mount) if mount["source"] else mount).place
    found.volumes.append(StackVolume(request.source, place, external=not request.provision))
    target, read_only = mount["target"].text, bool(mount["read_only"])
    subpath = posixpath.normpath(mount["volume"]["subpath"].text or ".")
    attached = VolumeMount(
        volume=request.name,
        destination=target,
        read_only=read_only,
        subpath="" if subpath == "." else subpath,
    )
    found.mounts.append(mount.gives(attached))


def _anonymous(mount: Part, service: Part) -> VolumeRequest:
    name = unique_slug(mount["target"].text, _LONGEST_SLUG)
    owner = service.root["services"][str(mount.path[1])]
    is_lent = owner.name in service.report.of_all_services(_lenders)
    return VolumeRequest(
        name=name if owner.name == host_of(service).name else f"{slug(owner.name)}-{name}",
        type="host",
        source=f"{job_id(owner.stack, owner.name)}_{name}",
        access_mode=_SHARED if is_lent else "",
        provision="per-node" if is_global(owner) or is_global(service) else "per-slot",
    )


def _named(mount: Part, service: Part, per_node: set[str]) -> VolumeRequest:
    declared = _declared(mount)
    _check_driver(declared)
    pieces = placeholders.pieces_of(declared["name"], service)
    varies_by = {each for each in pieces if isinstance(each, Reference)}
    source = "".join(each for each in pieces if not isinstance(each, Reference))
    source = source.strip("_.-") if varies_by else source
    if not _VOLUME_NAME.fullmatch(source):
        declared["name"].wrong('a volume\'s name is up to 128 letters, digits, "_", "." and "-"')
    if declared["external"]:
        provision = ""
        if varies_by:
            declared["name"].wrong("an external volume's name is the same for every replica")
    elif varies_by.intersection(_OF_A_TASK) and not is_global(service):
        provision = "per-slot"
    else:
        provision = "per-node" if varies_by or declared.name in per_node else "once"
    if provision == "once" and replicas(service) > 1:
        mount.warn(
            "the replicas share this volume, so they all run on its node; to give each its own,"
            " put {{.Task.Slot}} in the volume's name"
        )
    return VolumeRequest(
        name=declared.name,
        type="host",
        source=source,
        sticky=not provision and not is_global(service),
        access_mode=_SHARED,
        provision=provision,
    )


def _check_driver(declared: Part) -> None:
    if declared["driver"].text not in ("", "local"):
        declared["driver"].warn(
            "is ignored, with its driver_opts: Roost has no volume plug-ins. The volume is a new,"
            " empty folder on one node; for shared storage, use the local driver's nfs or cifs"
        )
    elif declared["driver_opts"]:
        declared["driver_opts"].ignored("the local driver's options are type, device and o")


def volumes_of_each_node(services: Part) -> set[str]:
    """Those with a user that must run on several nodes, so that each node needs its own."""
    users = (each for each in services if is_global(each) or replicas(each) > _room_on_a_node(each))
    return {mount["source"].text for each in users for mount in mounts_of(each)}


def _room_on_a_node(service: Part) -> int:
    holds_node_port = any(
        port["published"] and (port["mode"].text == "host" or port["host_ip"].text.strip("0.:[]"))
        for port in service["ports"]
    )
    return 1 if holds_node_port else most_per_node(service) or replicas(service)
