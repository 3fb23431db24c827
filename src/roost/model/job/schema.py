"""The settings of each block, read from its declaration on first use.

Job files, Nomad's JSON, diffs and the table of supported settings all work from this:

    >>> count = next(s for s in settings(Group) if s.field == "count")
    >>> count.hcl, count.json, count.shape, count.item
    ('count', 'Count', <Shape.ONE: 1>, <class 'int'>)
"""

import enum
import functools
import types
import typing
from typing import Annotated, Any

import msgspec

from roost.model.job.block import Block, Deprecated, Hcl, Label, Nanoseconds


class Shape(enum.Enum):
    ONE = enum.auto()
    """One value, or a block that appears at most once."""
    LIST = enum.auto()
    """A list of values, or a block that may be repeated."""
    MAP = enum.auto()
    """Values by name, as a block or an object; or repeated blocks, keyed by their label."""


class Setting(msgspec.Struct, frozen=True, kw_only=True):
    field: str
    json: str
    hcl: str | None
    """None for a setting that job files cannot name."""
    shape: Shape
    item: type
    """What the shape holds: str, int, bool, a Block, `list` (of str) or `object` (free form)."""
    block: type[Block] | None
    """`item` again, if that is a Block."""
    default: Any
    is_duration: bool
    label: Label | None
    deprecated: str
    """What to do instead, or "" for a current setting."""


@functools.cache
def settings(block: type[Block]) -> tuple[Setting, ...]:
    """The block's settings, in the order of their declaration."""
    return tuple(_setting(field) for field in msgspec.structs.fields(block))


@functools.cache
def label_of(block: type[Block]) -> Setting | None:
    """The setting that a job file gives as this block's label."""
    return next((setting for setting in settings(block) if setting.label), None)


def _setting(field: msgspec.structs.FieldInfo) -> Setting:
    annotation, marks = field.type, {}
    if typing.get_origin(annotation) is Annotated:
        annotation, *found = typing.get_args(annotation)
        marks = {type(mark): mark for mark in found}
    shape, item = _shape(annotation)
    has_factory = field.default_factory is not msgspec.NODEFAULT
    return Setting(
        field=field.name,
        json=field.encode_name,
        hcl=marks[Hcl].name if Hcl in marks else field.name.removesuffix("_ns"),
        shape=shape,
        item=item,
        block=item if issubclass(item, Block) else None,
        default=field.default_factory() if has_factory else field.default,
        is_duration=Nanoseconds in marks,
        label=marks.get(Label),
        deprecated=marks[Deprecated].advice if Deprecated in marks else "",
    )


def _shape(annotation: Any) -> tuple[Shape, type]:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is types.UnionType:  # Always `T | None`.
        return _shape(arguments[0])
    if origin is tuple:
        return Shape.LIST, arguments[0]
    if origin is dict:
        value = arguments[1]
        return Shape.MAP, object if value is Any else list if typing.get_origin(value) else value
    return Shape.ONE, annotation
