"""A `command` or `entrypoint` that is written as one line, split into words as Compose does.

Quotes and backslashes work much as in a shell, but none runs: the words end at the first `&&`,
`;`, `|` or redirection.
"""

import re

_PIECE = re.compile(
    r"""(?P<gap>[ \t\r\n]+)
      | '(?P<single>[^']*)'
      | "(?P<double>(?:[^"\\]|\\.)*+)"
      | (?P<operator>(?<![^ \t\r\n])[0-9]+>|[;&|<>])
      | (?P<bare>`[^`]*`|\$\([^()]*\)|\\.|[^'"\\])""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPES = {"n": "\n", "t": "\t"}


def split(line: str) -> tuple[list[str], str]:
    """The words, and the rest of the line from an operator on. Raises ValueError."""
    words: list[list[str]] = [[]]
    position = 0
    while position < len(line):
        piece = _PIECE.match(line, position)
        if piece is None:
            is_quote = line[position] != "\\"
            raise ValueError(f"a {line[position]} is never closed" if is_quote else "ends with \\")
        if piece["operator"]:
            break
        if piece["gap"]:
            words.append([])
        elif piece["single"] is not None:
            words[-1].append(piece["single"])
        else:
            text = piece["bare"] or piece["double"]
            words[-1].append(_ESCAPE.sub(lambda each: _ESCAPES.get(each[1], each[1]), text))
        position = piece.end()
    return ["".join(word) for word in words if word], line[position:]
