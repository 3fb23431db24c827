"""A policy's text as a tree, in which a block's labels are keys like any other.

Nomad reads policies as HCL 1, which is looser than a job file's HCL 2 and has no expressions: line
ends mean nothing, a comma may follow any entry, and any key may be quoted. With ":" for "=", that
grammar takes in JSON too.
"""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from roost.formats.hcl.errors import HclError
from roost.formats.hcl.scanner import Scanner
from roost.formats.jobfile.json_text import is_json
from roost.model.problem import quoted

_STRING = re.compile(r'"(?>(?:\\.|[^"\\\n])*)"')
_WORDS = {"true": True, "false": False, "null": None}


class Entry(NamedTuple):
    key: str
    at: int
    value: object = None
    inside: tuple["Entry", ...] | None = None  # A block has this in place of a value.


def read_entries(text: str) -> Entry:
    """The whole file as one block. Raises the first error in its syntax."""
    scanner = Scanner(text)
    parser = _Parser(scanner)
    with scanner.nested(by_line=False):
        scanner.advance()
        whole = parser.value("policy", 0) if is_json(text) else parser.body("policy", 0)
        scanner.require("end", "the end of the policy")
    return whole


class _Parser:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner

    def body(self, key: str, at: int) -> Entry:
        inside: list[Entry] = []
        while self._scanner.kind not in ("}", "end"):
            inside += self._entries()
            self._scanner.accept(",")
        return Entry(key, at, inside=tuple(inside))

    def value(self, key: str, at: int) -> Entry:
        scanner = self._scanner
        if scanner.kind == '"':
            return Entry(key, at, self._text())
        if scanner.kind == "number":
            return Entry(key, at, float(scanner.take("number")))
        if scanner.word in _WORDS:
            return Entry(key, at, _WORDS[scanner.take("name")])
        if scanner.kind not in ("{", "["):
            raise scanner.unexpected(f"a word in quotes, a list or a block for {quoted(key)}")
        closer = "}" if scanner.kind == "{" else "]"
        with scanner.nested():
            scanner.advance()
            entry = self.body(key, at) if closer == "}" else Entry(key, at, self._items(key))
        scanner.take(closer, f'the "{closer}" that closes {quoted(key)}')
        return entry

    def _entries(self) -> Iterator[Entry]:
        """A list of blocks is that many entries, and null is none."""
        scanner = self._scanner
        at, keys = scanner.start, [self._text()]
        if not (scanner.accept("=") or scanner.accept(":")):
            while scanner.kind in ("name", '"'):
                keys.append(self._text())
            scanner.require("{", f'"=" or "{{" after {quoted(keys[0])}')
        entry = self.value(keys.pop(), at)
        for key in reversed(keys):
            entry = Entry(key, at, inside=(entry,))
        items = entry.value if isinstance(entry.value, list) else []
        if items and all(each.inside is not None for each in items):
            yield from items
        elif items:
            yield entry._replace(value=[each.value for each in items])
        elif entry.value is not None or entry.inside is not None:
            yield entry

    def _items(self, key: str) -> list[Entry]:
        scanner, items = self._scanner, []
        while scanner.kind != "]":
            items.append(self.value(key, scanner.start))
            if not scanner.accept(","):
                break
        return items

    def _text(self) -> str:
        scanner = self._scanner
        if scanner.kind != '"':
            return scanner.take("name", "the name of a setting or block")
        if not (string := _STRING.match(scanner.text, scanner.start)):
            raise HclError("this string has no closing quote", scanner.start)
        try:
            text: str = json.loads(string[0], strict=False)
            text.encode()
        except ValueError:
            raise HclError("this string has an escape that is not valid", scanner.start) from None
        scanner.resume(string.end())
        return text
