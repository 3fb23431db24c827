"""The difference between two versions of a job, in the form that `nomad job plan` prints.

A job, group or task lists only its changed fields. A changed block within one lists its unchanged
fields too, for context. Every value is text, and an empty list is null.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

import msgspec

from roost.formats.nomad.findings import Json
from roost.model.job import Block, Group, Job, Task
from roost.model.job.replacement import task_hash
from roost.model.job.schema import Setting, Shape, settings

_Named = TypeVar("_Named", Group, Task)

# Shown as the headings of the diff, and not as fields or objects within it.
_HEADINGS = {(Job, "id"), (Job, "groups"), (Group, "name"), (Group, "tasks"), (Task, "name")}

# A repeated block is headed by the name of its class, but for these.
_TITLES = {"reserved_ports": "Static Port", "dynamic_ports": "Dynamic Port", "volumes": "Volume"}


def diff_jobs(old: Job | None, new: Job | None) -> dict[str, Any]:
    """Nomad's JobDiff. Each group's "Updates" is left null, for a plan to fill in."""
    before, after = old or Job(), new or Job()
    groups = [
        _group_diff(name, before, old_group, after, new_group)
        for name, old_group, new_group in _by_name(before.groups, after.groups)
    ]
    return {"ID": after.id or before.id, **_changes(old, new), "TaskGroups": groups or None}


def _group_diff(
    name: str, old_job: Job, old: Group | None, new_job: Job, new: Group | None
) -> Json:
    diff = {"Name": name, **_changes(old, new), "Updates": None}
    growth = (new.count if new else 0) - (old.count if old else 0)
    for field in diff["Fields"] or ():
        if field["Name"] == "Count" and growth:
            field["Annotations"] = ["forces create" if growth > 0 else "forces destroy"]
    tasks = []
    for task, before, after in _by_name(old.tasks if old else (), new.tasks if new else ()):
        if old is None or new is None:
            effect = "create" if new else "destroy"
        elif before and after and _process(old_job, old, before) == _process(new_job, new, after):
            effect = "in-place update"
        else:
            effect = "create/destroy update"
        annotations = [f"forces {effect}"] if before != after else None
        tasks.append({"Name": task, **_changes(before, after), "Annotations": annotations})
    return diff | {"Tasks": tasks or None}


def _process(job: Job, group: Group, task: Task) -> tuple[str, str]:
    """What cannot change without a new allocation."""
    return task_hash(job, group, task), task.image_digest


def _by_name(
    old: Sequence[_Named], new: Sequence[_Named]
) -> list[tuple[str, _Named | None, _Named | None]]:
    before, after = ({each.name: each for each in side} for side in (old, new))
    return [(name, before.get(name), after.get(name)) for name in sorted(before | after)]


def _kind(old: object, new: object) -> str:
    if old == new:
        return "None"
    return "Added" if old is None else "Deleted" if new is None else "Edited"


def _changes(old: Block | None, new: Block | None, *, context: bool = False) -> Json:
    fields, objects = [], []
    if old != new:
        fields = _fields(_plain_values(old), _plain_values(new), context=context)
        objects = list(_objects(old, new))
    return {"Type": _kind(old, new), "Fields": fields or None, "Objects": objects or None}


def _shown(block: Block | None) -> list[Setting]:
    if block is None:
        return []
    return [s for s in settings(type(block)) if (type(block), s.field) not in _HEADINGS]


def _is_plain(setting: Setting) -> bool:
    return not (setting.block or setting.shape is Shape.LIST or setting.item is object)


def _plain_values(block: Block | None) -> dict[str, str]:
    """The block's single values and maps of text, such as `Count` and `Env[PORT]`."""
    values: dict[str, str] = {}
    for setting in filter(_is_plain, _shown(block)):
        if (value := getattr(block, setting.field)) != "":
            values.update(_flattened(setting.json, value))
    return values


def _flattened(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flattened(f"{name}[{key}]" if name else str(key), item)
    elif value is not None:
        yield name, str(value).lower() if isinstance(value, bool) else str(value)


def _fields(old: Mapping[str, str], new: Mapping[str, str], *, context: bool) -> list[Json]:
    return [
        _field(name, old.get(name), new.get(name))
        for name in sorted({*old, *new})
        if context or old.get(name) != new.get(name)
    ]


def _field(name: str, old: str | None, new: str | None) -> Json:
    kind = _kind(old, new)
    return {"Type": kind, "Name": name, "Old": old or "", "New": new or "", "Annotations": None}


def _objects(old: Block | None, new: Block | None) -> Iterator[Json]:
    for setting in _shown(new or old):
        before, after = (getattr(side, setting.field, None) or None for side in (old, new))
        if before == after or _is_plain(setting):
            continue
        if setting.block is None:
            yield _values_object(setting, before, after)
        elif setting.shape is Shape.ONE:
            yield {"Name": setting.json, **_changes(before, after, context=True)}
        else:
            title = _TITLES.get(setting.field, setting.block.__name__)
            olds, news = _keyed(before or ()), _keyed(after or ())
            for key in news | olds:
                if olds.get(key) != news.get(key):
                    yield {"Name": title, **_changes(olds.get(key), news.get(key), context=True)}


def _values_object(setting: Setting, old: Any, new: Any) -> Json:
    """A list of values, or a free-form map."""
    if setting.shape is Shape.LIST:
        olds, news = ({str(item): str(item) for item in side or ()} for side in (old, new))
        changes = _fields(olds, news, context=True)
        fields = [field | {"Name": setting.json} for field in changes]
    else:
        fields = _fields(dict(_flattened("", old)), dict(_flattened("", new)), context=True)
    return {
        "Type": _kind(old, new),
        "Name": setting.json,
        "Fields": fields or None,
        "Objects": None,
    }


def _keyed(blocks: Mapping[str, Block] | Sequence[Block]) -> dict[Any, Block]:
    """Blocks by what makes an old and a new one the same block: its name, else all its content."""
    if isinstance(blocks, Mapping):
        return dict(blocks)
    keyed: dict[Any, Block] = {}
    for block in blocks:
        name = getattr(block, "name", "") or getattr(block, "destination", "")
        keyed[name if name and name not in keyed else msgspec.json.encode(block)] = block
    return keyed
