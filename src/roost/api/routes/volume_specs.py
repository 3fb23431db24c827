"""From Nomad's JSON for a host volume to a command. What Roost cannot do is named."""

import re
from typing import Any

from msgspec.structs import replace

from roost.api.requests import Body
from roost.api.views.volumes import PLUGIN
from roost.formats.nomad import decode_constraints
from roost.formats.nomad.validate.group import HOST_ACCESS_MODES
from roost.model.commands import PutVolume, Refused
from roost.model.problem import did_you_mean, quoted
from roost.model.volume import VolumeSpec

MAX_PATH_BYTES = 4095

_LARGEST_ID = 2**32 - 2


class _Capability(Body):
    access_mode: str | None = None
    attachment_mode: str | None = None


class AskedVolume(Body):
    id: str | None = None
    name: str | None = None
    namespace: str | None = None
    plugin_id: str | None = None
    node_id: str | None = None
    node_pool: str | None = None
    constraints: list[dict[str, Any]] | None = None
    requested_capabilities: list[_Capability] | None = None
    parameters: dict[str, str] | None = None
    host_path: str | None = None
    requested_capacity_min_bytes: int | None = None
    requested_capacity_max_bytes: int | None = None
    capacity_bytes: int | None = None


class WithVolume(Body):
    volume: AskedVolume


def to_create(asked: AskedVolume, namespace: str) -> PutVolume:
    if asked.plugin_id not in (None, "", PLUGIN):
        raise Refused(f'plugin_id is {quoted(asked.plugin_id or "")}; the only plug-in is "mkdir"')
    if asked.host_path and not asked.id:
        raise Refused("host_path is for registering a folder that exists, not for creating one")
    command = _command(asked, namespace)
    return replace(command, spec=_with_parameters(command.spec, asked.parameters or {}))


def to_register(asked: AskedVolume, namespace: str) -> PutVolume:
    path = asked.host_path or ""
    if not asked.node_id:
        raise Refused("node_id is missing: it names the node that has the folder")
    if not path.startswith("/") or "\0" in path or len(path.encode()) > MAX_PATH_BYTES:
        raise Refused(f"host_path is {quoted(path)}; it must be an absolute path")
    if asked.parameters:
        raise Refused("parameters are for creating a volume; a registered folder is left as it is")
    return _command(asked, namespace)


def warnings_for(asked: AskedVolume) -> list[str]:
    capacities = {
        "capacity_min": asked.requested_capacity_min_bytes,
        "capacity_max": asked.requested_capacity_max_bytes,
        "capacity": asked.capacity_bytes,
    }
    consequence = "a volume is a folder, and can fill its node's disk"
    return [f"{name} is not enforced: {consequence}" for name, size in capacities.items() if size]


def _command(asked: AskedVolume, namespace: str) -> PutVolume:
    modes = map(_access_mode, asked.requested_capabilities or [_Capability()])
    return PutVolume(
        spec=VolumeSpec(
            name=asked.name or "",
            namespace=asked.namespace or namespace,
            access_modes=tuple(dict.fromkeys(modes)),
        ),
        id=asked.id or "",
        node_id=asked.node_id or "",
        node_pool=asked.node_pool or "",
        constraints=decode_constraints(asked.constraints or []),
        path=asked.host_path or "",
    )


def _access_mode(capability: _Capability) -> str:
    attachment = capability.attachment_mode or "file-system"
    if attachment != "file-system":
        raise Refused(f'attachment_mode is {quoted(attachment)}; a folder is a "file-system"')
    mode = capability.access_mode or "single-node-writer"
    if mode not in HOST_ACCESS_MODES:
        raise Refused(f"access_mode is {quoted(mode)}; it must be {', '.join(HOST_ACCESS_MODES)}")
    return mode


def _with_parameters(spec: VolumeSpec, parameters: dict[str, str]) -> VolumeSpec:
    for name, text in parameters.items():
        if name == "mode":
            if not re.fullmatch("0?[0-7]{1,4}", text):
                raise Refused(f'the parameter mode is {quoted(text)}; it must be octal, as "0750"')
            spec = replace(spec, mode=int(text, 8))
        elif name in ("uid", "gid"):
            if not re.fullmatch("[0-9]{1,10}", text) or int(text) > _LARGEST_ID:
                raise Refused(f"the parameter {name} is {quoted(text)}; it must be a numeric id")
            spec = replace(spec, **{name: int(text)})
        else:
            hint = did_you_mean(name, ("mode", "uid", "gid"))
            raise Refused(f"{PLUGIN} takes mode, uid and gid, not {quoted(name)}{hint}")
    return spec
