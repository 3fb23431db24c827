"""Functions to and from base64, CSV, JSON and URLs."""

import base64
import csv
import io
import json
from typing import Any
from urllib.parse import quote_plus

from roost.formats.hcl.conversion import as_string
from roost.formats.hcl.errors import HclError
from roost.formats.hcl.functions.signature import Function, as_is
from roost.formats.hcl.functions.strings import BY_CHARACTER
from roost.formats.hcl.limits import MAX_NESTING, too_deep
from roost.formats.hcl.numbers import parse_number
from roost.formats.hcl.values import Map, Seq, Value, normalized, to_json


def as_bytes(value: Value) -> bytes:
    return as_string(value).encode()


def as_text(content: bytes) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError:
        raise HclError("the result is not UTF-8 text") from None


def from_base64(text: str) -> bytes:
    try:
        return base64.b64decode(text.replace("\r", "").replace("\n", ""), validate=True)
    except ValueError:
        raise HclError("this is not base64") from None


def to_base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _csvdecode(text: str) -> Seq:
    reader = csv.reader(io.StringIO(text, newline=""), strict=True)
    rows = filter(None, reader)

    def record(row: list[str]) -> Map:
        if len(row) != len(header):
            raise HclError(f"line {reader.line_num} has {len(row)} fields, not {len(header)}")
        return Map(zip(header, row, strict=True))

    try:
        header = next(rows, [])
        if not header or len(set(header)) < len(header):
            raise HclError("the first line must name each column once")
        return Seq(map(record, rows), "list")
    except csv.Error as error:
        raise HclError(f"line {reader.line_num} is not CSV: {error}") from None


class _Digits(str):
    """A JSON number as written. It is converted later, when its size can be counted."""

    __slots__ = ()


def from_json(text: str) -> Value:
    """Raises `json.JSONDecodeError`, which knows the place, for text that is not JSON."""
    try:
        plain = json.loads(text, parse_int=_Digits, parse_float=_Digits, parse_constant=_Digits)
    except RecursionError:
        raise too_deep() from None
    return _from_plain(plain, 0)


def _from_plain(plain: Any, depth: int) -> Value:
    if depth > MAX_NESTING:
        raise too_deep()
    if isinstance(plain, _Digits):
        return parse_number(str(plain))
    if isinstance(plain, str):
        return unicode_text(plain)
    if isinstance(plain, list):
        return Seq(_from_plain(item, depth + 1) for item in plain)
    if isinstance(plain, dict):
        return Map((unicode_text(k), _from_plain(v, depth + 1)) for k, v in plain.items())
    return None if plain is None else bool(plain)


def unicode_text(text: str) -> str:
    """An escape can spell half of a surrogate pair, which no output could encode."""
    return normalized(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def _jsondecode(text: str) -> Value:
    try:
        return from_json(text)
    except json.JSONDecodeError as error:
        raise HclError(f"line {error.lineno} is not JSON: {error.msg.lower()}") from None


FUNCTIONS = {
    "base64decode": Function(lambda text: as_text(from_base64(text)), as_string),
    "base64encode": Function(to_base64, as_bytes),
    "csvdecode": Function(_csvdecode, as_string, cost=2 * BY_CHARACTER),
    "jsondecode": Function(_jsondecode, as_string, cost=2 * BY_CHARACTER),
    "jsonencode": Function(to_json, as_is, cost=3),
    "urlencode": Function(quote_plus, as_string, cost=3),
}
