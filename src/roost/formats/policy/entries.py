"""HCL and JSON as one kind of tree, in which a block's labels are keys like any other."""

import json
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from roost.formats.hcl.evaluator import Evaluator
from roost.formats.hcl.limits import Budget
from roost.formats.hcl.parser import parse
from roost.formats.hcl.syntax import Attribute, Body
from roost.formats.hcl.values import Map, Seq, Value
from roost.formats.jobfile.json_text import Places, is_json, load, plain_json
from roost.model.problem import DocumentPath


class Entry(NamedTuple):
    key: str
    at: int
    value: object = None
    inside: tuple["Entry", ...] | None = None  # A block has this in place of a value.


class _Pairs(tuple[tuple[str, object], ...]):
    """An object, which may have a key twice."""


def read_entries(text: str) -> Entry:
    """The whole file as one block. Raises the first error in its syntax."""
    if is_json(text):
        load(text, plain_json)  # For its limits.
        document = json.loads(text, object_pairs_hook=_Pairs)
        return _entry("policy", document, Places(text), ())
    parsed = parse(text)
    if parsed.errors:
        raise parsed.errors[0]
    evaluator = Evaluator(Budget(), constants_only=True)
    return Entry("policy", 0, inside=tuple(_of_body(parsed.body or (), evaluator)))


def _of_body(body: Body, evaluator: Evaluator) -> Iterator[Entry]:
    for item in body:
        if isinstance(item, Attribute):
            value = _plain(evaluator.evaluate(item.value, {}))
            yield from _entries([(item.name, value)], item.at, ())
            continue
        inside = tuple(_of_body(item.body, evaluator))
        for label in reversed(item.labels):
            inside = (Entry(label, item.at, inside=inside),)
        yield Entry(item.name, item.at, inside=inside)


def _plain(value: Value) -> object:
    if isinstance(value, Map):
        return _Pairs((key, _plain(item)) for key, item in value.items.items())
    return [_plain(item) for item in value.items] if isinstance(value, Seq) else value


def _entries(
    pairs: Iterable[tuple[str, object]], where: Places | int, path: DocumentPath
) -> Iterator[Entry]:
    """A list of objects is that many blocks."""
    for key, value in pairs:
        if value and isinstance(value, list) and all(isinstance(each, _Pairs) for each in value):
            yield from (_entry(key, each, where, (*path, key, n)) for n, each in enumerate(value))
        elif value is not None:
            yield _entry(key, value, where, (*path, key))


def _entry(key: str, value: object, where: Places | int, path: DocumentPath) -> Entry:
    at = where if isinstance(where, int) else where.find(path)
    if isinstance(value, _Pairs):
        return Entry(key, at, inside=tuple(_entries(value, where, path)))
    return Entry(key, at, value)
