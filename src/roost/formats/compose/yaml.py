"""YAML text to a tree. The library parses, and what a plain word means is decided here.

That is YAML 1.2, so `no` and `22:22` are text, with the older numbers that Compose still
reads: `0440` is octal and `1_000` is a thousand.
"""

import math
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.scanner import Scanner

from roost.formats.compose.project import Place
from roost.formats.compose.report import Report
from roost.formats.compose.tree import Node
from roost.model.problem import DocumentPath, did_you_mean, quoted

MAX_DEPTH = 64

_STANDARD_TAG = "tag:yaml.org,2002:"
_TEXT_TAGS = ("!", "str", "timestamp")
_TYPE_TAGS = ("int", "float", "bool", "null", "map", "seq")
_MERGE_TAGS = ("!reset", "!override")
_WORDS = {
    spelling: value
    for word, value in (("true", True), ("false", False), ("null", None), ("~", None), ("", None))
    for spelling in (word, word.title(), word.upper())
}
_LONGEST_NUMBER = 100
_OCTAL = re.compile(r"[-+]?0[0-7]+")
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]*|0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+)")
_DECIMAL = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


def parse(text: str, file: str, report: Report) -> list[Node]:
    """The documents in a file, without the empty ones."""
    try:
        with warnings.catch_warnings(action="ignore"):
            library = YAML(typ="safe", pure=True)
            library.Scanner = _TabScanner
            builder = _Builder(library.parse(text), file, report)
            return [node for node in builder.documents() if node.value is not None]
    except MarkedYAMLError as error:
        raise report.fatal(*_explained(error, text, file)) from None
    except ReaderError as error:
        place = Place(file, text.count("\n", 0, error.position) + 1)
        raise report.fatal(place, f"YAML has no character {quoted(text[error.position])}") from None
    except (YAMLError, AssertionError, ValueError, OverflowError):  # as the library has them
        raise report.fatal(Place(file), "this is not YAML") from None


def _explained(error: MarkedYAMLError, text: str, file: str) -> tuple[Place, str]:
    mark, start = error.problem_mark or error.context_mark, error.context_mark
    complaint = f"this is not YAML: {error.problem or error.context}"
    if text[mark.index : mark.index + 1] == "\t":
        complaint = "YAML is indented with spaces, and this is a tab"
    elif (space := text.find("\N{NO-BREAK SPACE}", 0, mark.index + 2)) >= 0:
        line = text.count("\n", 0, space) + 1
        complaint += f"; line {line} has a no-break space, which YAML does not take for a space"
    elif error.problem and start and start.line != mark.line:
        complaint += f", {error.context} from line {start.line + 1}"
    return Place(file, mark.line + 1), complaint


class _TabScanner(Scanner):
    """YAML forbids tabs only as indentation, and the library nearly everywhere."""

    def scan_to_next_token(self) -> None:
        super().scan_to_next_token()
        while blanks := self._blanks():
            is_indentation = self.allow_simple_key and self.reader.peek(len(blanks)) not in "#\n\0"
            if is_indentation:
                break
            self.reader.forward(len(blanks))
            super().scan_to_next_token()

    def scan_plain_spaces(self, indent: Any, start_mark: Any) -> Any:
        blanks = self._blanks()
        self.reader.forward(len(blanks))
        if self.reader.peek() == "\n" or not blanks:
            return super().scan_plain_spaces(indent, start_mark)
        return [blanks]

    def _blanks(self) -> str:
        length = 0
        while self.reader.peek(length) in " \t":
            length += 1
        return str(self.reader.prefix(length))


class _Anchor(NamedTuple):
    node: Node
    values: int
    characters: int
    height: int


class _Builder:
    """Builds from the parser's events, so that each use of an anchor counts against the limits."""

    def __init__(self, stream: Iterator[Any], file: str, report: Report) -> None:
        self._events = stream
        self._file = file
        self._report = report
        self._anchors: dict[str, _Anchor] = {}
        self._deepest = 0

    def documents(self) -> Iterator[Node]:
        for event in self._events:
            if isinstance(event, events.DocumentStartEvent):
                root = next(self._events)
                yield self._node(root, self._place(root, ()))

    def _place(self, event: Any, path: DocumentPath) -> Place:
        return Place(self._file, event.start_mark.line + 1, path)

    def _node(self, event: Any, place: Place) -> Node:
        if isinstance(event, events.AliasEvent):
            return self._alias(event.anchor, place)
        report, depth = self._report, len(place.path)
        values, characters, deepest = report.values, report.characters, self._deepest
        self._deepest = 0
        self._reach(depth, place)
        node = self._written(event, place)
        if event.anchor:
            spent = report.values - values, report.characters - characters
            self._anchors[event.anchor] = _Anchor(node, *spent, self._deepest - depth)
        self._deepest = max(self._deepest, deepest)
        return node

    def _alias(self, name: str, place: Place) -> Node:
        if name not in self._anchors:
            complaint = f"no anchor {quoted(name)} is complete before this line"
            raise self._report.fatal(place, complaint + did_you_mean(name, self._anchors))
        anchor = self._anchors[name]
        self._report.spend(place, anchor.values, anchor.characters)
        self._reach(len(place.path) + anchor.height, place)
        return replace(anchor.node, place=place)

    def _reach(self, depth: int, place: Place) -> None:
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            complaint = f"lists and maps are nested over {MAX_DEPTH} deep"
            raise self._report.fatal(replace(place, path=place.path[:3]), complaint)

    def _written(self, event: Any, place: Place) -> Node:
        tag = str(event.tag or "").removeprefix(_STANDARD_TAG)
        if tag and tag not in (*_TEXT_TAGS, *_TYPE_TAGS, *_MERGE_TAGS):
            self._report.error(
                place, f"there is no tag {quoted(tag)}{did_you_mean(tag, _MERGE_TAGS)}"
            )
        self._report.spend(place, 1)
        spelling = ""
        if isinstance(event, events.SequenceStartEvent):
            value: Any = [
                self._node(item, self._place(item, (*place.path, index)))
                for index, item in enumerate(self._children())
            ]
        elif isinstance(event, events.MappingStartEvent):
            value = self._map(place.path)
        else:
            spelling = self._text(event, place)
            is_text = tag in _TEXT_TAGS or (event.style and tag not in _TYPE_TAGS)
            value = spelling if is_text else _meaning(spelling)
        return Node(value, place, spelling, resets=tag == "!reset", overrides=tag == "!override")

    def _text(self, event: Any, place: Place) -> str:
        self._report.spend(place, characters=len(event.value))
        try:  # JSON, which is YAML too, escapes some characters as two halves.
            return str(event.value).encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeError:
            raise self._report.fatal(place, "an escape here is half a character") from None

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), events.CollectionEndEvent):
            yield event

    def _map(self, path: DocumentPath) -> dict[str, Node]:
        own: dict[str, Node] = {}
        inherited: dict[str, Node] = {}
        for event in self._children():
            key = self._key(event, self._place(event, path))
            node = self._node(next(self._events), self._place(event, (*path, key)))
            if key == "<<" and not getattr(event, "style", None):
                inherited = self._inherited(node) | inherited
            elif key in own:
                self._report.error(node.place, f"is already set on line {own[key].place.line}")
            else:
                own[key] = node
        return inherited | own

    def _key(self, event: Any, place: Place) -> str:
        is_word = isinstance(event, events.ScalarEvent | events.AliasEvent)
        if not is_word or isinstance((key := self._node(event, place)).value, dict | list):
            raise self._report.fatal(place, 'a key must be text; put quotes around any "{{…}}"')
        return key.spelling

    def _inherited(self, node: Node) -> dict[str, Node]:
        """What `<<` brings. Of several maps, the first outranks the others."""
        entries: dict[str, Node] = {}
        for source in node.value if isinstance(node.value, list) else [node]:
            if isinstance(source.value, dict):
                entries = source.value | entries
            else:
                self._report.error(node.place, "must be a map, or a list of maps")
        return entries


def _meaning(word: str) -> Any:
    if word in _WORDS:
        return _WORDS[word]
    if len(word) > _LONGEST_NUMBER or word.startswith("_"):
        return word
    digits = word.replace("_", "")
    if _OCTAL.fullmatch(digits):
        return int(digits, 8)
    if _INTEGER.fullmatch(digits):
        return int(digits, 0)
    if _DECIMAL.fullmatch(digits) and math.isfinite(float(digits)):
        return float(digits)
    return word
