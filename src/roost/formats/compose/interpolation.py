"""Variables in values: `$NAME`, `${NAME}`, `${NAME:-default}` and the like, and `$$` for `$`."""

import re
from collections.abc import Mapping
from dataclasses import replace

from roost.formats.compose.project import Place
from roost.formats.compose.report import Report
from roost.formats.compose.tree import Node
from roost.model.problem import quoted
from roost.model.text import is_unicode

_MAX_DEPTH = 32
_NAME = "[A-Za-z_][A-Za-z0-9_]*"
_TOKEN = re.compile(
    rf"""\$(?P<bare>{_NAME})
       | \$\{{(?P<braced>{_NAME})(?P<operator>\}}|:?[-+?])
       | \$\$ | \$\{{ | [{{}}]""",
    re.VERBOSE,
)


def interpolated(node: Node, variables: Mapping[str, str], report: Report) -> Node:
    """The tree with variables filled in. Keys stay as they are."""
    value = node.value
    if isinstance(value, dict):
        value = {key: interpolated(each, variables, report) for key, each in value.items()}
    elif isinstance(value, list):
        value = [interpolated(each, variables, report) for each in value]
    elif isinstance(value, str) and "$" in value:
        value = interpolate(value, variables, node.place, report)
    else:
        return node
    return replace(node, value=value)


def interpolate(text: str, variables: Mapping[str, str], place: Place, report: Report) -> str:
    try:
        return _Expansion(text, variables, place, report).text(depth=0, is_used=True)
    except ValueError as error:
        report.error(place, str(error))
        return ""


class _Expansion:
    def __init__(
        self, text: str, variables: Mapping[str, str], place: Place, report: Report
    ) -> None:
        self._text = text
        self._position = 0
        self._variables = variables
        self._place = place
        self._report = report

    def text(self, depth: int, is_used: bool) -> str:
        """Up to the end, or within `${NAME:-` to its `}`. What is not used raises no complaint."""
        if depth > _MAX_DEPTH:
            raise ValueError(f"variables are nested over {_MAX_DEPTH} deep")
        parts = []
        open_braces = 0
        while token := _TOKEN.search(self._text, self._position):
            parts.append(self._text[self._position : token.start()])
            self._position = token.end()
            open_braces += {"{": 1, "}": -1}.get(token[0], 0)
            if depth and open_braces < 0:
                return "".join(parts)
            parts.append(self._meaning(token, depth, is_used))
        if depth:
            raise ValueError('a "${" has no "}"; write "$$" for a dollar sign')
        return "".join(parts) + self._text[self._position :]

    def _meaning(self, token: re.Match[str], depth: int, is_used: bool) -> str:
        name, operator = token["bare"] or token["braced"], token["operator"] or "}"
        if token[0] == "${":
            written = "".join(self._text[token.start() :].partition("}")[:2])
            raise ValueError(
                f'{quoted(written)} is not a variable such as "${{NAME}}" or "${{NAME:-default}}"; '
                'write "$$" for a dollar sign'
            )
        if not name:
            return token[0][0]
        value = self._variables.get(name)
        if value and is_used and not is_unicode(value):
            raise ValueError(f"the variable {quoted(name)} is not UTF-8 text")
        self._report.spend(self._place, characters=len(value or ""))
        if operator == "}":
            if value is None and is_used:
                self._report.unset(self._place, name)
            return value or ""
        is_set = bool(value) if operator.startswith(":") else value is not None
        takes_word = is_set == operator.endswith("+")
        word = self.text(depth + 1, is_used and takes_word)
        if operator.endswith("?") and takes_word and is_used:
            self._report.unset_variables.add(name)
            state = "not set" if value is None else "empty"
            raise ValueError(f"the variable {quoted(name)} is {state}" + (word and f": {word}"))
        return word if takes_word else value or ""
