"""Regular expressions, which are RE2's, as in Go: no pattern takes more than linear time."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from roost.formats.templates.calls import Functions
from roost.formats.templates.context import Context, TemplateError
from roost.formats.templates.values import from_bytes, require_room, to_bytes
from roost.model.regexps import compile_regexp

_GROUP = re.compile(rb"\$(?:\$|(\w+)|\{(\w+)\})")


def _matches(context: Context, pattern: str, text: str) -> Iterator[Any]:
    """Over bytes. As in Go, an empty match right after another match does not count."""
    spelling = to_bytes(pattern)
    try:
        compiled = compile_regexp(spelling)
    except ValueError as reason:
        raise TemplateError(f"this is not a regular expression: {reason}") from None
    context.spend(compiled.programsize * (1 + len(text) // 100) // 10)
    end = -1
    for match in compiled.finditer(content := to_bytes(text)):
        context.spend(1 + len(content) // 10_000)
        if match.end() != end:
            yield match
        end = match.end()


def _substitute(context: Context, pattern: str, text: str, new: Callable[[Any], bytes]) -> str:
    content, result, end = to_bytes(text), bytearray(), 0
    for match in _matches(context, pattern, text):
        result += content[end : match.start()] + new(match)
        require_room(len(result))
        end = match.end()
    return from_bytes(bytes(result) + content[end:])


def _replace(context: Context, pattern: str, replacement: str, text: str) -> str:
    def expand(match: Any) -> bytes:
        def group(reference: re.Match[bytes]) -> bytes:
            if not (name := reference[1] or reference[2]):
                return b"$"
            try:
                return bytes(match[int(name) if name.isdigit() else name] or b"")
            except IndexError:
                return b""

        context.spend(replacement.count("$"))
        require_room(replacement.count("$") * len(match[0]))
        return _GROUP.sub(group, to_bytes(replacement))

    return _substitute(context, pattern, text, expand)


def _replace_literally(context: Context, pattern: str, text: str, replacement: str) -> str:
    return _substitute(context, pattern, text, lambda _: to_bytes(replacement))


def _find_all(context: Context, pattern: str, text: str, most: int) -> list[str]:
    matches = islice(_matches(context, pattern, text), None if most < 0 else most)
    return [from_bytes(match[0]) for match in matches]


def _is_match(context: Context, pattern: str, text: str) -> bool:
    return bool(_find_all(context, pattern, text, 1))


def _find(context: Context, pattern: str, text: str) -> str:
    return "".join(_find_all(context, pattern, text, 1))


def _sprig_replace(context: Context, pattern: str, text: str, replacement: str) -> str:
    return _replace(context, pattern, replacement, text)


FUNCTIONS: Functions = {
    "regexMatch": _is_match,
    "regexReplaceAll": _replace,
    "sprig_regexMatch": _is_match,
    "sprig_regexFind": _find,
    "sprig_regexFindAll": _find_all,
    "sprig_regexReplaceAll": _sprig_replace,
    "sprig_regexReplaceAllLiteral": _replace_literally,
}
