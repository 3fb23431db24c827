"""The `version` and `semver` operators: whether "1.4.2" lies in ">= 1.2, < 2".

With `version`, a pre-release matches only a bound that is a pre-release of the same numbers.
With `semver` it simply sorts before its release.
"""

import operator
import re
from typing import NamedTuple

_VERSION = re.compile(
    r"v?(?P<numbers>[0-9]{1,19}+(?>(?:\.[0-9]{1,19}+)*))"
    r"(?:-?(?P<pre>[0-9A-Za-z~-]++(?:\.[0-9A-Za-z~-]++)*))?(?:\+[0-9A-Za-z~.-]++)?"
)
_BOUND = re.compile(r"(~>|[<>!]=|[<>=]|)\s*(.*)", re.DOTALL)
_EQUALITIES = {"": operator.eq, "=": operator.eq, "!=": operator.ne}
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class _Version(NamedTuple):
    numbers: tuple[int, ...]
    pre: tuple[tuple[bool, int, str], ...]  # Numbers sort before words.

    def padded(self, width: int) -> tuple[int, ...]:
        return self.numbers + (0,) * (width - len(self.numbers))

    def rank(self, width: int) -> tuple[object, ...]:
        return self.padded(width), not self.pre, self.pre


def satisfies(text: str, bounds: str, semver: bool) -> bool:
    version = _parse(text)
    return version is not None and all(_within(version, each, semver) for each in bounds.split(","))


def _within(version: _Version, bound_text: str, semver: bool) -> bool:
    match = _BOUND.fullmatch(bound_text.strip())
    bound = _parse(match[2]) if match else None
    if match is None or bound is None:
        return False
    sign, width = match[1], max(len(version.numbers), len(bound.numbers))
    ours, theirs = version.rank(width), bound.rank(width)
    if sign in _EQUALITIES:
        return bool(_EQUALITIES[sign](ours, theirs))
    if version.pre and not semver and not (bound.pre and ours[0] == theirs[0]):
        return False
    if sign == "~>":  # Only the bound's last number may grow.
        fixed = len(bound.numbers) - 1
        same_line = version.padded(width)[:fixed] == bound.numbers[:fixed]
        return same_line and bool(version.pre) == bool(bound.pre) and ours >= theirs
    return bool(_ORDERINGS[sign](ours, theirs))


def _parse(text: str) -> _Version | None:
    match = _VERSION.fullmatch(text)
    if match is None:
        return None
    words = match["pre"].split(".") if match["pre"] else []
    pre = [(False, int(w), "") if w.isdigit() and len(w) < 20 else (True, 0, w) for w in words]
    return _Version(tuple(map(int, match["numbers"].split("."))), tuple(pre))
