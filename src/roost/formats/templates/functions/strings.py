"""Text. A function whose result can be far larger than its arguments checks for room first."""

import posixpath
import re
from collections.abc import Callable
from typing import Any

from roost.formats.templates.calls import Functions
from roost.formats.templates.printing import show
from roost.formats.templates.scanner import spell_string
from roost.formats.templates.values import TextMap, require_room

# consul-template keeps "it's" as one word, and Sprig does not.
_WORD = re.compile(r"[^\W\d_]\w*(?:['.:]\w+)*")
_SPRIG_WORD = re.compile(r"\w+")


def _unary(change: Callable[[str], str]) -> Callable[[str], str]:
    def apply(text: str) -> str:
        return change(text)

    return apply


def _binary(change: Callable[[str, str], Any]) -> Callable[[str, str], Any]:
    """The text to work on comes last, so that it can be piped."""

    def apply(part: str, text: str) -> Any:
        return change(text, part)

    return apply


def _title(word: re.Pattern[str]) -> Callable[[str], str]:
    return _unary(lambda text: word.sub(lambda match: match[0][0].title() + match[0][1:], text))


def _trim(cut: str, text: str) -> str:
    unwanted = set(cut)  # `str.strip` would take the product of the two lengths.
    kept = bytes(character not in unwanted for character in text)
    return text[kept.find(1) : kept.rfind(1) + 1]


def _replace(old: str, new: str, text: str) -> str:
    require_room(text.count(old) * len(new))
    return text.replace(old, new)


def _split_all(separator: str, text: str) -> list[str]:
    return text.split(separator) if separator else list(text)


def _split(separator: str, text: str) -> list[str]:
    return _split_all(separator, text.strip()) if text.strip() else []


def _split_to_map(separator: str, assignment: str, text: str) -> TextMap:
    pairs = (part.partition(assignment) for part in _split(separator, text))
    return TextMap({key: value for key, found, value in pairs if found})


def _join(separator: str, items: Any) -> str:
    items = items if isinstance(items, list) else [items]
    require_room(len(items) * len(separator))
    return separator.join(show(item) for item in items if item is not None)


def _repeat(count: int, text: str) -> str:
    require_room(count * len(text))
    return text * count


def _indent_all(spaces: int, text: str) -> str:
    margin = _repeat(spaces, " ")
    return margin + _replace("\n", f"\n{margin}", text)


def _indent(spaces: int, text: str) -> str:
    """Empty lines stay empty."""
    require_room(spaces * (text.count("\n") + 1))
    return "\n".join(line and " " * spaces + line for line in text.split("\n"))


def _truncate(length: int, text: str) -> str:
    return text[length:] if length < 0 else text[:length]


def _substring(start: int, end: int, text: str) -> str:
    return text[max(start, 0) : None if end < 0 else end]


def _each(change: Callable[[str], str]) -> Callable[..., str]:
    return lambda *values: " ".join(change(show(each)) for each in values if each is not None)


def _base(path: str) -> str:
    return posixpath.basename(path.rstrip("/")) or path[:1] or "."


_SHARED: Functions = {
    "trimPrefix": _binary(str.removeprefix),
    "trimSuffix": _binary(str.removesuffix),
    "join": _join,
}

FUNCTIONS: Functions = {
    **_SHARED,
    **{f"sprig_{name}": function for name, function in _SHARED.items()},
    "toLower": _unary(str.lower),
    "toUpper": _unary(str.upper),
    "toTitle": _title(_WORD),
    "trim": _trim,
    "trimSpace": _unary(str.strip),
    "replaceAll": _replace,
    "split": _split,
    "splitToMap": _split_to_map,
    "indent": _indent,
    "sprig_lower": _unary(str.lower),
    "sprig_upper": _unary(str.upper),
    "sprig_title": _title(_SPRIG_WORD),
    "sprig_trim": _unary(str.strip),
    "sprig_trimAll": _trim,
    "sprig_nospace": _unary(lambda text: "".join(text.split())),
    "sprig_contains": _binary(str.__contains__),
    "sprig_hasPrefix": _binary(str.startswith),
    "sprig_hasSuffix": _binary(str.endswith),
    "sprig_replace": _replace,
    "sprig_repeat": _repeat,
    "sprig_splitList": _split_all,
    "sprig_split": lambda separator, text: TextMap(
        {f"_{position}": part for position, part in enumerate(_split_all(separator, text))}
    ),
    "sprig_indent": _indent_all,
    "sprig_nindent": lambda spaces, text: "\n" + _indent_all(spaces, text),
    "sprig_trunc": _truncate,
    "sprig_substr": _substring,
    "sprig_cat": _each(str),
    "sprig_quote": _each(spell_string),
    "sprig_squote": _each(lambda text: f"'{text}'"),
    "sprig_toString": show,
    "sprig_base": _base,
    "sprig_dir": _unary(lambda path: posixpath.normpath(posixpath.dirname(path))),
    "sprig_clean": _unary(posixpath.normpath),
}
