"""Files of `NAME=value` lines, in Compose's dialect: `.env`, `env_file` and `label_file`.

A value in single quotes is taken as it is. Any other has its variables filled in, from the
caller's and then from the lines above. A name alone takes the caller's value.
"""

import re
from collections.abc import Mapping
from pathlib import Path

from roost.formats.compose.interpolation import interpolate
from roost.formats.compose.project import Place
from roost.formats.compose.report import Report, shown
from roost.formats.compose.tree import Node

_GAP = re.compile(r"(?:\s+|#.*)*+")
_NAME = re.compile(r"(?:export[ \t]+)?([\w.\[\]/-]+)[ \t]*(?:([=:])[^\S\n]*|$)", re.MULTILINE)
_RAW_NAME = re.compile(r"([^\s=]+)(?:(=)|$)", re.MULTILINE)
_AFTER_QUOTE = re.compile(r"\s|#|$")
_QUOTED = {q: re.compile(rf"{q}((?:[^{q}\\]|\\.)*+){q}", re.DOTALL) for q in "'\""}
_REST_OF_LINE = re.compile(".*")
_ESCAPE = re.compile(r"\\(0[0-3][0-7]{2}|.)")
_ESCAPES = dict(zip('abfnrtv"\\', '\a\b\f\n\r\t\v"\\', strict=True)) | {"$": "$$"}


def read_variables(
    file: Path,
    named_at: Place,
    outer: Mapping[str, str],
    report: Report,
    *,
    above: Mapping[str, str],
    raw: bool = False,
) -> dict[str, Node]:
    """`above` is what earlier files set. With `raw`, quotes and `$` mean nothing."""
    text, file_name = report.read(file, named_at), shown(file)
    found: dict[str, Node] = {}
    known = {**above, **outer}
    line, start, position = 1, 0, 0
    while (position := _end(_GAP, text, position)) < len(text):
        line, start = line + text.count("\n", start, position), position
        head = (_RAW_NAME if raw else _NAME).match(text, position)
        if head is None:
            # The line is not quoted, since it may be a part of a secret.
            report.error(Place(file_name, line), "expected NAME=value, with no space in the name")
            position = _end(_REST_OF_LINE, text, position)
            continue
        name, position = head[1], head.end()
        place = Place(file_name, line, (name,))
        report.spend(place, 1)
        if not head[2]:
            value = known.get(name)
        elif raw:
            position = _end(_REST_OF_LINE, text, position)
            value = text[head.end() : position]
        else:
            template, position = _template(text, position, place, report)
            value = interpolate(template, known, place, report)
        if value is not None:
            found[name], known[name] = Node(value, place), outer.get(name, value)
    return found


def _end(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def _template(text: str, start: int, place: Place, report: Report) -> tuple[str, int]:
    """The value that begins at `start`, ready to have its variables filled in, and its end."""
    quote = text[start : start + 1]
    if quote not in _QUOTED:
        end = _end(_REST_OF_LINE, text, start)
        return text[start:end].partition(" #")[0].rstrip(), end
    match = _QUOTED[quote].match(text, start)
    if match is None:
        raise report.fatal(place, f"the value's opening {quote} is never closed")
    if not _AFTER_QUOTE.match(text, match.end()):
        raise report.fatal(
            place, f"text follows the closing {quote}; write \\{quote} for one within"
        )
    if quote == "'":
        return match[1].replace("\\'", "'").replace("$", "$$"), match.end()
    return _ESCAPE.sub(_unescaped, match[1]), match.end()


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 8)) if len(escape[1]) > 1 else _ESCAPES.get(escape[1], escape[0])
