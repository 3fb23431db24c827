"""Variables, by Nomad's functions and by those of Consul's key store.

A key is the item of that name in the job's own variables, where the most specific one wins. A key
such as "nomad/jobs/web/ITEM" names the variable too.
"""

import re
from typing import Any

from roost.formats.templates.calls import Functions
from roost.formats.templates.context import Context, Missing, Query, TemplateError
from roost.formats.templates.functions.dates import time_value
from roost.formats.templates.values import Item, Items, Struct, TextMap
from roost.model.problem import quoted

_PATH = re.compile(r"[a-zA-Z0-9_~/-]{1,128}")
_JOBS = "nomad/jobs"


def _path(context: Context, spelling: str) -> str:
    """From PATH[@NAMESPACE[.REGION]]."""
    path, _, place = spelling.partition("@")
    if place.partition(".")[0] not in ("", context.surroundings.namespace):
        raise TemplateError(f"{quoted(spelling)} is outside the job's namespace")
    if (path := path.strip("/")) and not _PATH.fullmatch(path):
        raise TemplateError(f"{quoted(path)} is not the path of a variable")
    return path


def _read(context: Context, path: str) -> Any:
    return context.surroundings.ask(Query("var", path)) if _PATH.fullmatch(path) else None


def _metadata(variable: dict[str, Any]) -> Struct:
    names = ("Namespace", "Path", "CreateIndex", "ModifyIndex")
    fields = {name: variable[name] for name in names}
    fields |= {name: time_value(variable[name]) for name in ("CreateTime", "ModifyTime")}
    return Struct("variable", fields, text=variable["Path"])


def _items(variable: dict[str, Any]) -> Items:
    items = Items()
    for key, value in sorted(variable["Items"].items()):
        items[key] = Item(value)
        items[key].key = key
    metadata = _metadata(variable)
    items.methods = {
        "Keys": lambda: list(items),
        "Values": lambda: list(items.values()),
        "Tuples": lambda: [Struct("tuple", {"K": k, "V": str(v)}) for k, v in items.items()],
        "ItemsMap": lambda: TextMap(variable["Items"]),
        "Metadata": lambda: metadata,
        "Parent": lambda: Struct("variable", metadata.fields | {"Items": items}),
    }
    return items


def _variable(context: Context, spelling: str) -> Items | None:
    if not (path := _path(context, spelling)):
        return None
    if (variable := _read(context, path)) is None:
        raise Missing(f"nomad.var.block({path}@{context.surroundings.namespace}.global)")
    context.spend(len(variable["Items"]))
    return _items(variable)


def _variable_exists(context: Context, spelling: str) -> bool:
    return _read(context, _path(context, spelling)) is not None


def _list(context: Context, prefix: str = "") -> list[Struct]:
    found = context.surroundings.ask(Query("vars", _path(context, prefix))) or []
    return [_metadata(each) for each in sorted(found, key=lambda each: each["Path"])]


def _list_safely(context: Context, prefix: str = "") -> list[Struct]:
    if not (found := _list(context, prefix)):
        raise Missing(f"nomad.var.list({prefix})")
    return found


def _store(context: Context, key: str) -> dict[str, str]:
    """The keys among which `key` would be."""
    by_path = f"{key}/".startswith(f"{_JOBS}/")
    store: dict[str, str] = {}
    for path in reversed(context.surroundings.own_paths):
        related = f"{key}/".startswith(f"{path}/") or path.startswith(f"{key}/")
        if (related or not by_path) and (variable := _read(context, path)):
            prefix = f"{path}/" if by_path else ""
            store |= {prefix + name.strip("/"): item for name, item in variable["Items"].items()}
    context.spend(len(store) // 10)
    return store


def _lookup(context: Context, spelling: str) -> str | None:
    key = spelling.partition("@")[0].strip("/")
    return _store(context, key).get(key)


def _key(context: Context, key: str) -> str:
    if (value := _lookup(context, key) if key else "") is None:
        paths = ", ".join(context.surroundings.own_paths)
        raise Missing(f"kv.block({key}), an item of one of the variables {paths}")
    return value


def _key_exists(context: Context, key: str) -> bool:
    return _lookup(context, key) is not None


def _key_or_default(context: Context, key: str, default: str) -> str:
    return _lookup(context, key) or default


def _tree(context: Context, spelling: str) -> list[Struct]:
    folder = spelling.partition("@")[0].strip("/")
    prefix = f"{folder}/" if folder else ""
    return [
        Struct("pair", {"Path": path, "Key": path.removeprefix(prefix), "Value": value})
        for path, value in sorted(_store(context, folder).items())
        if path.startswith(prefix)
    ]


def _ls(context: Context, folder: str) -> list[Struct]:
    return [pair for pair in _tree(context, folder) if "/" not in pair.fields["Key"]]


def _not_empty(pairs: list[Struct], folder: str) -> list[Struct]:
    if not pairs:
        raise Missing(f"kv.list({folder})")
    return pairs


def _tree_safely(context: Context, folder: str) -> list[Struct]:
    return _not_empty(_tree(context, folder), folder)


def _ls_safely(context: Context, folder: str) -> list[Struct]:
    return _not_empty(_ls(context, folder), folder)


FUNCTIONS: Functions = {
    "nomadVar": _variable,
    "nomadVarExists": _variable_exists,
    "nomadVarList": _list,
    "nomadVarListSafe": _list_safely,
    "key": _key,
    "keyExists": _key_exists,
    "keyOrDefault": _key_or_default,
    "ls": _ls,
    "tree": _tree,
    "safeLs": _ls_safely,
    "safeTree": _tree_safely,
}
