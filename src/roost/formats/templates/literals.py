"""Go's spelling of strings and numbers."""

import re

from roost.formats.templates.errors import TemplateError
from roost.formats.templates.values import from_bytes, to_bytes
from roost.model.problem import quoted

_ESCAPE = re.compile(rb"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[0-3][0-7]{2}|.)")
_LETTERS = dict(zip("abfnrtv\\", "\a\b\f\n\r\t\v\\", strict=True))
_ESCAPED = {character: f"\\{letter}" for letter, character in _LETTERS.items()} | {'"': '\\"'}
_LEADING_ZERO = re.compile(r"[-+]?0[0-9_]+")


def read_string(spelling: str) -> str:
    mark, inside = spelling[0], spelling[1:-1]
    if mark == "`":
        return inside.replace("\r", "")

    def unescape(match: re.Match[bytes]) -> bytes:
        code = from_bytes(match[1])
        if code == mark or code in _LETTERS:
            return to_bytes(_LETTERS.get(code, code))
        try:
            if code[0] in "uU":
                return chr(int(code[1:], 16)).encode()
            if len(code) == 3:
                return bytes([int(code[1:], 16) if code[0] == "x" else int(code, 8)])
        except (ValueError, OverflowError):
            pass
        escape = quoted(f"\\{code}")
        raise TemplateError(f"{escape} is no escape; double the backslash, or quote with `")

    return from_bytes(_ESCAPE.sub(unescape, to_bytes(inside)))


def read_character(spelling: str) -> int:
    if len(character := read_string(spelling)) != 1:
        raise TemplateError(f"single quotes hold one character, not {quoted(character)}")
    return ord(character)


def read_number(spelling: str) -> int | float:
    try:
        if re.search("[.pP]" if "x" in spelling.lower() else "[.eE]", spelling):
            return float.fromhex(spelling) if "x" in spelling.lower() else float(spelling)
        number = int(spelling, 8 if _LEADING_ZERO.fullmatch(spelling) else 0)
    except (ValueError, OverflowError):
        raise TemplateError(f"{quoted(spelling)} is not a number") from None
    if not -(2**63) <= number < 2**63:
        raise TemplateError(f"{quoted(spelling)} does not fit in 64 bits")
    return number


def spell_string(text: str) -> str:
    return '"' + "".join(_ESCAPED.get(each) or _spell_character(each) for each in text) + '"'


def _spell_character(character: str) -> str:
    if character.isprintable():
        return character
    if len(content := to_bytes(character)) == 1:
        return f"\\x{content[0]:02x}"
    code = ord(character)
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
