"""The parts that the schema is built from.

A shape takes a node as it was written and returns its long form, or raises ValueError with a
complaint. Variables are filled in first, so any number or flag may come as text.
"""

import math
import re
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

from roost.formats.compose.report import Report, absolute
from roost.formats.compose.tree import Node, distinct, plain
from roost.model.duration import format_duration, parse_duration
from roost.model.problem import did_you_mean, quoted

_FLAGS = dict.fromkeys(("true", "yes", "y", "on"), True)
_FLAGS |= dict.fromkeys(("false", "no", "n", "off"), False)
_WHOLE_NUMBER = re.compile(r"[-+]?[0-9]{1,19}")
_SIZE = re.compile(r"([0-9]{1,19}(?:\.[0-9]{0,19})?|\.[0-9]{1,19}) ?(?:([kmgtp])(?:i?b)?|b)?")
_NAME = re.compile(r"[a-zA-Z0-9._-]+")


@dataclass(frozen=True, eq=False)
class Context:
    folder: Path
    """Where relative paths start."""
    variables: Mapping[str, str]
    report: Report

    def read(self, shape: "Shape", node: Node) -> Node:
        """What has a mistake is reported, and then stands for no value."""
        if node.resets:
            return node
        try:
            return shape(node, self)
        except ValueError as error:
            self.report.error(node.place, str(error))
            return replace(node, value=None, resets=True)

    def path(self, written: str) -> str:
        if written == "~" or written.startswith("~/"):
            written = (self.variables.get("HOME") or str(Path.home())) + written[1:]
        return written if written.startswith("/") else str(absolute(self.folder / written))


Shape = Callable[[Node, Context], Node]


def expected(what: str, node: Node) -> ValueError:
    value = node.value
    if isinstance(value, dict | list):
        found = "a map" if isinstance(value, dict) else "a list"
    else:
        found = "empty" if value in (None, "") else quoted(as_text(value))
    return ValueError(f"must be {what}, not {found}")


def as_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "" if value is None else str(value)


def anything(node: Node, context: Context) -> Node:
    return node


def text(node: Node, context: Context) -> Node:
    if isinstance(node.value, dict) and len(node.value) == 1:
        raise ValueError('must be text, not a map; put quotes around text that holds ": "')
    if isinstance(node.value, dict | list):
        raise expected("text", node)
    value = as_text(node.value)
    if type(node.value) in (int, float) and node.spelling not in ("", value):
        complaint = (
            f"{node.spelling} is a number, and reads as {quoted(value)}; quotes would keep it"
        )
        context.report.warn(node.place, complaint)
    return node.holding(value)


def text_or_null(node: Node, context: Context) -> Node:
    return node if node.value is None else text(node, context)


def path(node: Node, context: Context) -> Node:
    if not (written := text(node, context).value):
        raise expected("a path", node)
    return node.holding(context.path(written))


def flag(node: Node, context: Context) -> Node:
    if isinstance(node.value, dict | list) or (word := as_text(node.value).lower()) not in _FLAGS:
        raise expected("true or false", node)
    return node.holding(_FLAGS[word])


def integer(node: Node, context: Context) -> Node:
    if isinstance(node.value, dict | list) or not _WHOLE_NUMBER.fullmatch(as_text(node.value)):
        raise expected("a whole number", node)
    return node.holding(int(node.value))


def between(least: int, most: int) -> Shape:
    def read(node: Node, context: Context) -> Node:
        if not least <= (amount := integer(node, context)).value <= most:
            raise expected(f"from {least} to {most}", node)
        return amount

    return read


count = between(0, 2**31 - 1)


def number(node: Node, context: Context) -> Node:
    with suppress(ValueError):
        if not isinstance(node.value, dict | list):
            value = float(as_text(node.value))
            if math.isfinite(value) and value >= 0:
                return node.holding(int(value) if value.is_integer() else value)
    raise expected("a number, 0 or more", node)


def duration(node: Node, context: Context) -> Node:
    duration_ns = parse_duration(text(node, context).value)
    if duration_ns < 0:
        raise expected("0s or more", node)
    return node.holding(format_duration(duration_ns))


def size(node: Node, context: Context) -> Node:
    """Bytes, as text. Zero is the same as not set, and -1 is no limit."""
    written = text(node, context).value.lower()
    if written == "-1":
        return node.holding(written)
    if not (match := _SIZE.fullmatch(written)):
        raise expected('a size such as "512m" or "1.5g"', node)
    amount = int(Decimal(match[1]) * 1024 ** " kmgtp".index(match[2] or " "))
    return node.holding(str(amount or ""))


def one_of(*words: str) -> Shape:
    def read(node: Node, context: Context) -> Node:
        word = text(node, context)
        if word.value not in words:
            choices = ", ".join(map(quoted, words[:-1])) + f" or {quoted(words[-1])}"
            raise expected(choices, node)
        return word

    return read


def list_of(item: Shape, identity: Callable[[Any], Hashable] | None = None) -> Shape:
    """`identity` is given an item's plain long form."""

    def read(node: Node, context: Context) -> Node:
        if not isinstance(node.value, list):
            raise expected("a list", node)
        items = [read for each in node.value if not (read := context.read(item, each)).resets]
        if identity:
            items = distinct([replace(each, identity=identity(plain(each))) for each in items])
        return node.holding(items)

    return read


texts = list_of(text)
text_set = list_of(text, identity=str)


def one_or(several: Shape) -> Shape:
    """A list, which a single item may stand for."""

    def read(node: Node, context: Context) -> Node:
        if not isinstance(node.value, list | dict):
            node = node.holding([] if node.value == "" else [replace(node, overrides=False)])
        return several(node, context)

    return read


def whole(shape: Shape) -> Shape:
    """A list or map that replaces an earlier file's."""
    return lambda node, context: replace(shape(node, context), overrides=True)


def map_of(value: Shape) -> Shape:
    def read(node: Node, context: Context) -> Node:
        if not isinstance(node.value, dict):
            raise expected("a map", node)
        return node.holding({key: context.read(value, each) for key, each in node.value.items()})

    return read


def named(value: Shape) -> Shape:
    """A map whose keys are names that other settings refer to."""

    def read(node: Node, context: Context) -> Node:
        for name, each in node.entries().items():
            if not _NAME.fullmatch(name):
                context.report.error(
                    each.place, 'a name has only letters, digits, ".", "_" and "-"'
                )
        return map_of(value)(node, context)

    return read


def pairs(value: Shape) -> Shape:
    """A map, which may be written as a list of `KEY=value`."""

    def read(node: Node, context: Context) -> Node:
        if isinstance(node.value, list):
            entries = {}
            for item in texts(node, context).value:
                key, equals, rest = item.value.partition("=")
                if key:
                    entries[key] = item.holding(rest if equals else None)
                elif equals:
                    context.report.error(item.place, 'has no name before its "="')
            node = node.holding(entries)
        elif not isinstance(node.value, dict):
            raise expected("a map, or a list of KEY=value", node)
        return map_of(value)(node, context)

    return read


@dataclass(frozen=True)
class Kept:
    """A setting for which empty, zero or false says something that absence does not."""

    shape: Shape
    takes_null: bool = False

    def __call__(self, node: Node, context: Context) -> Node:
        return self.shape(node, context)


def fields(*required: str, **shapes: Shape) -> Shape:
    """A map of known keys, and any that start with `x-`. A key with no value is not set."""

    def read(node: Node, context: Context) -> Node:
        if not isinstance(node.value, dict | None):
            raise expected("a map", node)
        entries = {}
        for key, each in node.entries().items():
            shape = shapes.get(key)
            if shape is None:
                if not key.startswith("x-"):
                    context.report.error(each.place, f"no such key{did_you_mean(key, shapes)}")
            elif isinstance(shape, Kept):
                if each.value is not None or each.resets or shape.takes_null:
                    entries[key] = context.read(shape, each)
            elif each.value is not None or each.resets:
                entries[key] = replace(context.read(shape, each), omit_empty=True)
        if missing := [key for key in required if node.get(key) in (None, "")]:
            raise ValueError(f"needs {quoted(missing[0])}")
        if any(entries[key].resets for key in required):
            return replace(node, value=None, resets=True)
        return node.holding(entries)

    return read


def shorthand(key: str, long_form: Shape) -> Shape:
    """A map, which the value of its main key may stand for."""

    def read(node: Node, context: Context) -> Node:
        if not isinstance(node.value, dict | list):
            node = node.holding({key: node.value})
        return long_form(node, context)

    return read
