"""Reads a job's JSON into the settings that it really sets, each of the right type.

Keys match in any case, as they do in Nomad, and null means "not set". A value of the wrong type is
reported and left out, so that one pass finds them all. The result shares nothing with the input.
"""

import functools
import math
from typing import Any

from roost.formats.nomad.findings import Findings, Json
from roost.model.job import Block, Job, Scaling, Service
from roost.model.job.schema import Setting, Shape, settings
from roost.model.limits import MAX_JOB_ITEMS, MAX_NESTING
from roost.model.problem import DocumentPath, did_you_mean, quoted
from roost.model.text import is_unicode

# What a server adds to a job. It comes back when a client edits a job that it has fetched.
_SERVER_KEPT: dict[type[Block], tuple[str, ...]] = {
    Job: (
        "Version", "VersionTag", "Stable", "Status", "StatusDescription", "SubmitTime",
        "CreateIndex", "ModifyIndex", "JobModifyIndex", "NomadTokenID",
    ),
    Scaling: ("ID", "Namespace", "Target", "CreateIndex", "ModifyIndex"),
    Service: ("Namespace",),
}  # fmt: skip

_KINDS = {
    str: "text",
    int: "a whole number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}
_INT64 = range(-(2**63), 2**63)
_ONE, _LIST, _MAP = Shape.ONE, Shape.LIST, Shape.MAP  # An enum's members are slow to look up.


@functools.cache
def _keys(block: type[Block]) -> dict[str, Setting | None]:
    """The block's settings by exact and by lower-case key. None marks a key to pass over."""
    keys: dict[str, Setting | None] = dict.fromkeys(_SERVER_KEPT.get(block, ()))
    keys |= {setting.json: setting for setting in settings(block)}
    return keys | {key.lower(): setting for key, setting in keys.items()}


@functools.cache
def _scalar_types(block: type[Block]) -> dict[str, type]:
    """By exact key, for the settings that hold one text, number or boolean."""
    single = (each for each in settings(block) if each.shape is _ONE)
    return {each.json: each.item for each in single if each.item in (str, int, bool)}


class Reader:
    """Reads one document. `job` holds what was read, also after giving up."""

    def __init__(self, findings: Findings) -> None:
        self.job: Json = {}
        self._findings = findings
        self._items = 0

    def read(self, document: object) -> None:
        if not isinstance(document, dict):
            raise self._findings.give_up((), f"is {_shown(document)}; it must be an object")
        self._fill(self.job, Job, document, ())

    def _fill(self, out: Json, block: type[Block], raw: Json, path: DocumentPath) -> Json:
        keys, scalar_types = _keys(block), _scalar_types(block)
        for key, value in raw.items():
            if value is None:
                continue
            # Most values need neither a copy nor an error, and this halves the time to read a job.
            kind = type(value)
            if scalar_types.get(key) is kind and (
                value.isascii() if kind is str else value in _INT64
            ):
                out[key] = value
            elif (setting := keys.get(key) or keys.get(str(key).lower())) is None:
                self._unknown(block, str(key), value, path)
            elif (read := self._setting(setting, value, (*path, setting.json))) is not None:
                out[setting.json] = read
        return out

    def _unknown(self, block: type[Block], key: str, value: object, path: DocumentPath) -> None:
        if not value or key.lower() in _keys(block) or not self._findings.takes_warnings:
            return
        # A job file's name for a setting is a likely slip, however far from the right key.
        meant = next((s.json for s in settings(block) if key.lower() in (s.hcl, s.field)), key)
        hint = did_you_mean(meant, (setting.json for setting in settings(block)))
        shown = key if is_unicode(key) else ascii(key)
        self._findings.warn((*path, shown), f"is not a setting, and is ignored{hint}")

    def _setting(self, setting: Setting, value: Any, path: DocumentPath) -> Any:
        if setting.shape is _LIST:
            return self._list(setting.item, value, path)
        if setting.shape is _MAP:
            return self._map(setting.item, value, path)
        if setting.is_duration and isinstance(value, str):
            self._wrong(value, "a whole number of nanoseconds", path)
            return None
        return self._one(setting.item, value, path)

    def _one(self, kind: type, value: Any, path: DocumentPath) -> Any:
        """The value, or None if it is not of this kind."""
        if kind is str:
            if isinstance(value, str):
                return value if value.isascii() else self._text(value, path)
        elif kind is int:
            if isinstance(value, float) and value.is_integer():
                value = int(value)
            if type(value) is int:
                return self._integer(value, path)
        elif kind is bool:
            if isinstance(value, bool):
                return value
        elif kind is list:
            return self._list(str, value, path)
        elif issubclass(kind, Block) and isinstance(value, dict):
            return self._fill({}, kind, value, path)
        self._wrong(value, _KINDS.get(kind, "an object"), path)
        return None

    def _item(self, kind: type, value: Any, path: DocumentPath) -> Any:
        """An item of a list or map. A bad one keeps its place, so later paths stay true."""
        if kind is object:
            return self._free_form(value, path, depth=1)
        read = self._one(kind, value, path)
        return read if read is not None else {} if issubclass(kind, Block) else kind()

    def _list(self, kind: type, value: Any, path: DocumentPath) -> list[Any] | None:
        if not isinstance(value, list | tuple):
            self._wrong(value, _KINDS[list], path)
            return None
        if not value:
            return []
        self._count(len(value))
        return [self._item(kind, item, (*path, index)) for index, item in enumerate(value)]

    def _map(self, kind: type, value: Any, path: DocumentPath) -> Json | None:
        if not isinstance(value, dict):
            self._wrong(value, _KINDS[dict], path)
            return None
        if not value:
            return {}
        return {
            key: "" if item is None and kind is str else self._item(kind, item, (*path, key))
            for key, item in self._entries(value, path)
        }

    def _entries(self, value: dict[Any, Any], path: DocumentPath) -> list[tuple[str, Any]]:
        self._count(len(value))
        return [(self._item(str, key, path), item) for key, item in value.items()]

    def _free_form(self, value: Any, path: DocumentPath, depth: int) -> Any:
        if depth > MAX_NESTING:
            setting = path[: 1 - depth]
            raise self._findings.give_up(setting, f"nests past the limit of {MAX_NESTING} levels")
        if isinstance(value, dict):
            entries = self._entries(value, path)
            return {key: self._free_form(item, (*path, key), depth + 1) for key, item in entries}
        if isinstance(value, list | tuple):
            self._count(len(value))
            return [self._free_form(item, (*path, n), depth + 1) for n, item in enumerate(value)]
        if isinstance(value, str):
            return self._one(str, value, path)
        if isinstance(value, float) and math.isfinite(value):
            # 1.0 and 1 are one JSON number, and must not look like a change.
            return int(value) if value.is_integer() and int(value) in _INT64 else value
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int):
            return self._integer(value, path)
        self._wrong(value, "a JSON value", path)
        return None

    def _text(self, value: str, path: DocumentPath) -> str | None:
        if is_unicode(value):
            return value
        self._findings.error(path, "holds text that is not valid Unicode")
        return None

    def _integer(self, value: int, path: DocumentPath) -> int | None:
        if value in _INT64:
            return value
        self._findings.error(path, "is past the limit of a 64-bit number")
        return None

    def _count(self, items: int) -> None:
        self._items += items
        if self._items > MAX_JOB_ITEMS:
            complaint = f"has more blocks and items than the limit of {MAX_JOB_ITEMS:,}"
            raise self._findings.give_up((), complaint)

    def _wrong(self, value: object, wanted: str, path: DocumentPath) -> None:
        self._findings.error(path, f"is {_shown(value)}; it must be {wanted}")


def _shown(value: object) -> str:
    if isinstance(value, str):
        return quoted(value)
    if value is None:
        return "null"
    if isinstance(value, float) or (isinstance(value, int) and int(value) in _INT64):
        return str(value).lower()
    return _KINDS.get(type(value), "of another type")
