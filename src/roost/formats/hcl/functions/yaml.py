"""`yamldecode` and `yamlencode`.

The library parses and prints. What a plain word means is decided here, because Nomad follows
neither YAML 1.1 nor 1.2: `yes` is true, but `1:30` and `1_000` are text and `017` is seventeen.
"""

import io
import re
from collections.abc import Iterator
from typing import Any

from roost.formats.hcl.conversion import as_map, as_string
from roost.formats.hcl.errors import HclError
from roost.formats.hcl.functions.dates import format_timestamp
from roost.formats.hcl.functions.encoding import unicode_text
from roost.formats.hcl.functions.signature import Context, Function, as_is
from roost.formats.hcl.limits import MAX_NESTING, Budget, too_deep
from roost.formats.hcl.numbers import parse_number, rounded
from roost.formats.hcl.values import Map, Seq, Value, size, to_json
from roost.model.problem import quoted

_STEPS_PER_EVENT = 40
_STANDARD_TAG = "tag:yaml.org,2002:"
_WORDS = {
    spelling: value
    for value, words in ((True, "y yes on true"), (False, "n no off false"), (None, "~ null"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_DECIMAL = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_IN_OTHER_BASE = re.compile(r"0x[0-9a-fA-F]+|0o[0-7]+")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[Tt ][0-9]{2}:[0-9]{2}:[0-9]{2}.*)?")


def _yamldecode(context: Context, text: str) -> Value:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        return _Builder(YAML(typ="safe", pure=True).parse(text), context.budget).document()
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise HclError(f"{f'line {mark.line + 1}' if mark else 'this'} is not YAML") from None
    except (AssertionError, ValueError, OverflowError):  # the library's word for some mistakes
        raise HclError("this is not YAML") from None


class _Builder:
    """Builds values from the parser's events, so that an alias is shared and its size counted."""

    def __init__(self, events: Iterator[Any], budget: Budget) -> None:
        self._events = events
        self._budget = budget
        self._anchors: dict[str, Value] = {}

    def document(self) -> Value:
        documents = [
            self._value(next(self._events), 0)
            for event in self._events
            if type(event).__name__ == "DocumentStartEvent"
        ]
        if len(documents) != 1:
            raise HclError(f"expected one YAML document, not {len(documents)}")
        return documents[0]

    def _value(self, event: Any, depth: int) -> Value:
        from ruamel.yaml import events

        self._budget.spend(_STEPS_PER_EVENT)
        if depth > MAX_NESTING:
            raise too_deep()
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise HclError(
                    f"the anchor {quoted(str(event.anchor))} is not complete before its use"
                )
            self._budget.spend(size(self._anchors[event.anchor]))
            return self._anchors[event.anchor]
        if isinstance(event, events.ScalarEvent):
            value = _scalar(event)
        elif isinstance(event, events.SequenceStartEvent):
            value = Seq(self._children(depth))
        else:
            value = Map(self._pairs(self._children(depth)))
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _children(self, depth: int) -> Iterator[Value]:
        from ruamel.yaml.events import CollectionEndEvent

        while not isinstance(event := next(self._events), CollectionEndEvent):
            yield self._value(event, depth + 1)

    def _pairs(self, children: Iterator[Value]) -> Iterator[tuple[str, Value]]:
        for key, item in zip(children, children, strict=True):
            if key == "<<":
                for merged in reversed(item.items) if isinstance(item, Seq) else (item,):
                    yield from as_map(merged).items.items()
            else:
                yield as_string(key), item


def _scalar(event: Any) -> Value:
    text, tag = unicode_text(event.value), str(event.tag or "").removeprefix(_STANDARD_TAG)
    if tag not in ("", "!", "str", "binary", "int", "float", "bool", "null", "timestamp"):
        raise HclError(f"the tag {quoted(tag)} is not supported")
    if tag in ("!", "str", "binary") or (event.style and not tag):
        return text
    if text in _WORDS:
        return _WORDS[text]
    if _DECIMAL.fullmatch(text):
        return parse_number(text)
    if _IN_OTHER_BASE.fullmatch(text):
        return rounded(int(text, 0))
    return _timestamp(text) if _DATE.fullmatch(text) else text


def _timestamp(text: str) -> str:
    from datetime import UTC, datetime

    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return text
    return format_timestamp(moment if moment.tzinfo else moment.replace(tzinfo=UTC))


def _yamlencode(value: Value) -> str:
    from ruamel.yaml import YAML, events

    if isinstance(value, str) and _suits_a_block(value):
        # Alone, the library would not indent it, which older YAML readers cannot follow.
        return _yamlencode(Seq([value])).removeprefix("- ")
    output = io.StringIO()
    start = events.StreamStartEvent(), events.DocumentStartEvent(explicit=False)
    end = events.DocumentEndEvent(explicit=False), events.StreamEndEvent()
    YAML(typ="safe", pure=True).emit([*start, *_events(value), *end], output)
    text = output.getvalue()
    is_collection = isinstance(value, Seq | Map)
    return text.removesuffix("...\n") if is_collection and text.endswith("\n...\n") else text


def _suits_a_block(text: str) -> bool:
    lines = text.split("\n")
    return len(lines) > 1 and all(line.isprintable() and line[-1:] != " " for line in lines)


def _events(value: Value) -> Iterator[object]:
    from ruamel.yaml import events
    from ruamel.yaml.tag import Tag

    if isinstance(value, Seq):
        yield events.SequenceStartEvent(None, None, True, flow_style=False)
        for item in value.items:
            yield from _events(item)
        yield events.SequenceEndEvent()
    elif isinstance(value, Map):
        yield events.MappingStartEvent(None, None, True, flow_style=False)
        for key, item in value.items.items():
            yield from _events(key)
            yield from _events(item)
        yield events.MappingEndEvent()
    elif isinstance(value, str):
        style = "|" if _suits_a_block(value) else '"'
        yield events.ScalarEvent(None, Tag(suffix="str"), (True, True, True), value, style=style)
    else:
        yield events.ScalarEvent(None, None, (True, True, True), to_json(value))


FUNCTIONS = {
    "yamldecode": Function(_yamldecode, as_string, cost=_STEPS_PER_EVENT, takes_context=True),
    "yamlencode": Function(_yamlencode, as_is, cost=_STEPS_PER_EVENT),
}
