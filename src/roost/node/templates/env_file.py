"""Reads what a template with `env = true` rendered: a `NAME=value` on each line.

A value is any run of bare text, 'literal text' and "text with JSON's escapes". Outside quotes, `#`
starts a comment. A message never shows a line, which may hold a secret.
"""

import json
import re

from roost.formats.templates import TemplateError

_ASSIGNMENT = re.compile(r"(?:export[ \t]+)?([A-Za-z_][A-Za-z0-9_./]*+)[ \t]*+=[ \t]*+(.*)")
_PART = re.compile(r"""(?P<bare>[^"'#]+)|'(?P<literal>[^']*)'|(?P<json>"(?:[^"\\]|\\.)*+")""")


def parse_env_file(text: str) -> dict[str, str]:
    variables = {}
    for number, line in enumerate((line.strip() for line in text.split("\n")), 1):
        if not line or line.startswith("#"):
            continue
        try:
            if not (match := _ASSIGNMENT.fullmatch(line)):
                raise TemplateError("is not like NAME=value")
            variables[match[1]] = _value(match[2])
        except TemplateError as error:
            raise TemplateError(f"line {number} of the rendered environment {error}") from None
    return variables


def _value(spelling: str) -> str:
    parts, at = [], 0
    while match := _PART.match(spelling, at):
        at = match.end()
        if match["bare"]:
            parts.append(match[0].rstrip() if spelling.startswith("#", at) else match[0])
        else:
            parts.append(_unescape(match[0]) if match["json"] else match["literal"])
    if at < len(spelling) and spelling[at] != "#":
        raise TemplateError("has a quote that is not closed; toJSON quotes any value")
    value = "".join(parts)
    if re.search("[\0\ud800-\udfff]", value):
        raise TemplateError("has a zero byte, or bytes that are not UTF-8")
    return value


def _unescape(spelling: str) -> str:
    try:
        return str(json.loads(spelling, strict=False))
    except ValueError:
        raise TemplateError("has an escape that JSON does not know") from None
