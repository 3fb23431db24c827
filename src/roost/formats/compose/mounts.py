"""What a service has mounted: `volumes`, `devices`, `configs` and `secrets`."""

import posixpath
import re
from operator import itemgetter
from typing import Any

from roost.formats.compose.shapes import (
    Context,
    Kept,
    Shape,
    count,
    expected,
    fields,
    flag,
    list_of,
    one_of,
    pairs,
    shorthand,
    size,
    text,
)
from roost.formats.compose.tree import Node
from roost.model.problem import did_you_mean, quoted

_PROPAGATIONS = ("private", "rprivate", "shared", "rshared", "slave", "rslave")
_OPTIONS = ("ro", "rw", "z", "Z", "nocopy", *_PROPAGATIONS)
_WINDOWS_PATH = re.compile(r"[A-Za-z]:(\\|/[^:]*:/)|\\\\|\.{1,2}\\")
_OCTAL = re.compile(r"(?:0o)?([0-7]{1,5})")


def _mode(node: Node, context: Context) -> Node:
    """Text is octal, and a number is what YAML made of it."""
    if not isinstance(node.value, str):
        return count(node, context)
    if not (match := _OCTAL.fullmatch(node.value)):
        raise expected("a file mode such as 0440", node)
    return node.holding(int(match[1], 8))


def _mode_as_text(node: Node, context: Context) -> Node:
    return node.holding(f"0{_mode(node, context).value:o}")


_VOLUME = fields(
    "type",
    "target",
    type=one_of("bind", "volume", "tmpfs", "cluster", "npipe", "image"),
    source=text,
    target=text,
    read_only=flag,
    consistency=text,
    bind=Kept(
        fields(
            propagation=one_of(*_PROPAGATIONS),
            create_host_path=Kept(flag),
            recursive=one_of("enabled", "disabled", "writable", "readonly"),
            selinux=one_of("z", "Z"),
        )
    ),
    volume=Kept(fields(labels=pairs(text), nocopy=flag, subpath=text)),
    tmpfs=Kept(fields(size=size, mode=_mode)),
    image=Kept(fields(subpath=text)),
)


def _volume(node: Node, context: Context) -> Node:
    if not isinstance(node.value, dict):
        node = node.holding(_long_volume(node, context))
    mount = _VOLUME(node, context)
    if mount.resets:
        return mount
    mount = mount.updated(target=posixpath.normpath(mount.get("target")))
    if mount.get("type") != "bind":
        return mount
    if not mount.get("source"):
        raise ValueError('a bind mount needs "source"')
    if mount.get("bind", "create_host_path"):  # It is the default wherever `bind` is given.
        mount = mount.updated(bind=mount.value["bind"].without("create_host_path"))
    return mount.updated(source=context.path(mount.get("source")))


def _long_volume(node: Node, context: Context) -> dict[str, Any]:
    written = text(node, context).value
    if _WINDOWS_PATH.match(written):
        raise ValueError(f'{quoted(written)} has a Windows path; write one such as "./data"')
    parts = written.split(":")
    if len(parts) > 3 or not all(parts):
        raise ValueError(f"{quoted(written)} is not [SOURCE:]TARGET[:OPTIONS]")
    if len(parts) == 1:
        return {"type": "volume", "target": written, "volume": {}}
    kind = "bind" if written.startswith((".", "/", "~")) else "volume"
    mount: dict[str, Any] = {"type": kind, "source": parts[0], "target": parts[1], kind: {}}
    for option in parts[2].split(",") if len(parts) == 3 else ():
        if option in ("ro", "rw"):
            mount["read_only"] = option == "ro"
        elif option == "nocopy":
            mount.setdefault("volume", {})["nocopy"] = True
        elif option in ("z", "Z"):
            mount.setdefault("bind", {})["selinux"] = option
        elif option in _PROPAGATIONS:
            mount.setdefault("bind", {})["propagation"] = option
        else:
            complaint = f"the option {quoted(option)} is ignored{did_you_mean(option, _OPTIONS)}"
            context.report.warn(node.place, complaint, about=complaint)
    return mount


_DEVICE = fields("source", source=text, target=text, permissions=text)


def _device(node: Node, context: Context) -> Node:
    if not isinstance(node.value, dict):
        source, *rest = text(node, context).value.split(":")
        if len(rest) > 2:
            raise expected("SOURCE[:TARGET[:PERMISSIONS]]", node)
        given = dict(zip(("target", "permissions"), rest, strict=False))
        node = node.holding({"source": source, "permissions": "rwm"} | given)
    device = _DEVICE(node, context)
    return device.updated(target=device.get("target") or device.get("source"))


_FILE = shorthand(
    "source",
    fields("source", source=text, target=text, uid=text, gid=text, mode=_mode_as_text),
)


def _secret(node: Node, context: Context) -> Node:
    secret = _FILE(node, context)
    return secret.updated(target=secret.get("target") or f"/run/secrets/{secret.get('source')}")


def _files(file: Shape, folder: str) -> Shape:
    return list_of(file, lambda each: posixpath.join(folder, each.get("target") or each["source"]))


volumes = list_of(_volume, itemgetter("target"))
devices = list_of(_device, itemgetter("target"))
configs = _files(_FILE, "/")
secrets = _files(_secret, "/run/secrets")
build_secrets = _files(_FILE, "/run/secrets")
