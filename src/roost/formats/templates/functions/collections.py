"""Lists, maps and defaults. Only `sprig_set`, `sprig_unset` and `scratch` change a value."""

from typing import Any, NoReturn

from roost.formats.templates.calls import Functions
from roost.formats.templates.context import Context, TemplateError
from roost.formats.templates.functions.builtin import slice_of
from roost.formats.templates.printing import show
from roost.formats.templates.values import Struct, kind_of, require_room
from roost.model.problem import quoted


def _identity(value: Any) -> tuple[str, str]:
    """Tells 1 from 1.0 and true, and can be hashed."""
    return kind_of(value), repr(value)


def _contains(wanted: Any, within: Any) -> bool:
    if isinstance(within, str):
        return isinstance(wanted, str) and wanted in within
    return isinstance(within, list) and _identity(wanted) in map(_identity, within)


def _found(wanted: list[Any], within: Any) -> list[bool]:
    if not isinstance(within, list):
        require_room(len(wanted) * len(show(within)))
        return [_contains(each, within) for each in wanted]
    present = set(map(_identity, within))
    return [_identity(each) in present for each in wanted]


def _without(items: list[Any], *unwanted: Any) -> list[Any]:
    found = _found(items, list(unwanted))
    return [item for item, drop in zip(items, found, strict=True) if not drop]


def _dict(*words: Any) -> dict[str, Any]:
    return dict(zip(map(show, words[::2]), (*words[1::2], ""), strict=False))


def _set(mapping: dict[str, Any], key: str, value: Any) -> dict[str, Any]:
    mapping[key] = value
    return mapping


def _unset(mapping: dict[str, Any], key: str) -> dict[str, Any]:
    mapping.pop(key, None)
    return mapping


def _merge(into: dict[str, Any], other: dict[str, Any], override: bool) -> dict[str, Any]:
    for key, value in list(other.items()):
        if isinstance(value, dict) and isinstance(into.get(key), dict):
            _merge(into[key], value, override)
        elif override or not into.get(key):
            into[key] = value
    return into


def _merge_all(into: dict[str, Any], *others: dict[str, Any]) -> dict[str, Any]:
    for other in others:
        _merge(into, other, override=False)
    return into


def _overwrite_all(into: dict[str, Any], *others: dict[str, Any]) -> dict[str, Any]:
    for other in others:
        _merge(into, other, override=True)
    return into


def _explode_map(flat: dict[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for path in sorted(flat):
        *folders, name = path.split("/")
        level = nested
        for folder in folders:
            if not isinstance(level := level.setdefault(folder, {}), dict):
                raise TemplateError(f"{quoted(folder)} is both a value and a folder")
        level[name] = flat[path]
    return nested


def _fields(items: list[Any], name: str) -> list[Any]:
    if not all(isinstance(item, Struct) for item in items):
        raise TemplateError("needs the result of service, ls or tree")
    return [item.fields[name] for item in items]


def _explode(pairs: list[Any]) -> dict[str, Any]:
    return _explode_map(dict(zip(_fields(pairs, "Key"), _fields(pairs, "Value"), strict=True)))


def _by_tag(services: list[Any]) -> dict[str, list[Any]]:
    groups: dict[str, list[Any]] = {}
    for service, tags in zip(services, _fields(services, "Tags"), strict=True):
        for tag in tags:
            groups.setdefault(tag, []).append(service)
    return groups


def _by_meta(keys: str, services: list[Any]) -> dict[str, list[Any]]:
    def part(meta: dict[str, str], key: str) -> str:
        name = key.removesuffix("|int")
        return meta.get(name) or f"_no_{name}_" if name == key else f"{int(meta.get(name, 0)):05}"

    groups: dict[str, list[Any]] = {}
    for service, meta in zip(services, _fields(services, "ServiceMeta"), strict=True):
        groups.setdefault("_".join(part(meta, key) for key in keys.split(",")), []).append(service)
    return groups


def _by_key(pairs: list[Any]) -> dict[str, list[Any]]:
    groups: dict[str, list[Any]] = {}
    for pair, key in zip(pairs, _fields(pairs, "Key"), strict=True):
        folder, _, rest = key.partition("/")
        if rest:
            groups.setdefault(folder, []).append(Struct(pair.kind, pair.fields | {"Key": rest}))
    return groups


def _scratch(context: Context) -> Struct:
    kept = context.scratch

    def put(key: str, value: Any) -> str:
        kept[key] = value
        return ""

    def put_in_map(key: str, inner: str, value: Any) -> str:
        kept.setdefault(key, {})[inner] = value
        return ""

    def map_values(key: str) -> list[Any]:
        return [kept[key][inner] for inner in sorted(kept.get(key, ()))]

    methods: Functions = {
        "Key": lambda key: key in kept,
        "Get": lambda key: kept.get(key),
        "Set": put,
        "SetX": lambda key, value: "" if key in kept else put(key, value),
        "MapSet": put_in_map,
        "MapSetX": lambda key, inner, value: (
            "" if inner in kept.get(key, ()) else put_in_map(key, inner, value)
        ),
        "MapValues": map_values,
    }
    return Struct("scratch", {}, methods)


def _keys(*maps: dict[str, Any]) -> list[str]:
    return [key for each in maps for key in sorted(each)]


def _get(mapping: dict[str, Any], key: str) -> Any:
    return mapping.get(key, "")


def _ternary(yes: Any, no: Any, condition: bool) -> Any:
    return yes if condition else no


def _fail(message: str) -> NoReturn:
    raise TemplateError(quoted(message))


FUNCTIONS: Functions = {
    "contains": _contains,
    "in": lambda within, wanted: _contains(wanted, within),
    "containsAll": lambda wanted, within: all(_found(wanted, within)),
    "containsAny": lambda wanted, within: any(_found(wanted, within)),
    "containsNone": lambda wanted, within: not any(_found(wanted, within)),
    "containsNotAll": lambda wanted, within: not all(_found(wanted, within)),
    "explode": _explode,
    "explodeMap": _explode_map,
    "mergeMap": _merge_all,
    "mergeMapWithOverride": _overwrite_all,
    "byTag": _by_tag,
    "byMeta": _by_meta,
    "byKey": _by_key,
    "scratch": _scratch,
    "sprig_list": lambda *items: list(items),
    "sprig_append": lambda items, item: [*items, item],
    "sprig_prepend": lambda items, item: [item, *items],
    "sprig_concat": lambda *lists: [item for each in lists for item in each],
    "sprig_first": lambda items: items[0] if items else None,
    "sprig_last": lambda items: items[-1] if items else None,
    "sprig_rest": lambda items: items[1:],
    "sprig_initial": lambda items: items[:-1],
    "sprig_reverse": lambda items: items[::-1],
    "sprig_slice": slice_of,
    "sprig_uniq": lambda items: list({_identity(item): item for item in items}.values()),
    "sprig_without": _without,
    "sprig_has": _contains,
    "sprig_compact": lambda items: [item for item in items if item],
    "sprig_sortAlpha": lambda items: sorted(map(show, items)),
    "sprig_toStrings": lambda items: list(map(show, items)),
    "sprig_dict": _dict,
    "sprig_get": _get,
    "sprig_set": _set,
    "sprig_unset": _unset,
    "sprig_hasKey": lambda mapping, key: key in mapping,
    "sprig_keys": _keys,
    "sprig_values": lambda mapping: [mapping[key] for key in sorted(mapping)],
    "sprig_pick": lambda mapping, *keys: {key: mapping[key] for key in keys if key in mapping},
    "sprig_omit": lambda mapping, *keys: {key: mapping[key] for key in set(mapping) - set(keys)},
    "sprig_merge": _merge_all,
    "sprig_mergeOverwrite": _overwrite_all,
    "sprig_default": lambda default, value=None: value or default,
    "sprig_empty": lambda value: not value,
    "sprig_coalesce": lambda *values: next(filter(None, values), None),
    "sprig_all": lambda *values: all(values),
    "sprig_any": lambda *values: any(values),
    "sprig_ternary": _ternary,
    "sprig_fail": _fail,
}
