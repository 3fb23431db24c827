"""Functions of strings. Lengths and positions count what a reader sees as one character."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import dropwhile
from typing import Any

from roost.formats.hcl.conversion import as_integer, as_string, as_strings
from roost.formats.hcl.errors import HclError
from roost.formats.hcl.functions.signature import Context, Function
from roost.formats.hcl.limits import check_length
from roost.formats.hcl.values import STRETCH, Seq
from roost.model.regexps import compile_regexp

_WORD_START = re.compile(r"(?<![0-9A-Za-z_])(?<![^\x00-\x7f\s]).", re.DOTALL)
_GROUP_REFERENCE = re.compile(r"\$(\$|\w+|\{\w+\})", re.ASCII)
# Steps for each element (a few dozen characters) of a string that is read character by character.
BY_CHARACTER = 10


def characters(text: str) -> Sequence[str]:
    if text.isascii() and "\r\n" not in text:
        return text
    import regex

    # In stretches, because the time to split a run of flags grows with its square.
    return [each for stretch in STRETCH.findall(text) for each in regex.findall(r"\X", stretch)]


def reverse_text(text: str) -> str:
    return "".join(reversed(characters(text)))


def _recase(text: str, change: Callable[[str], str]) -> str:
    """One character for one, whatever stands beside it: "ß" does not become "SS"."""
    if text.isascii():
        return change(text)
    return "".join(new if len(new := change(old)) == 1 else old for old in text)


def _lower(text: str) -> str:
    return _recase(text.replace("\u0130", "i"), str.lower)


def _title(text: str) -> str:
    return _WORD_START.sub(lambda first: _recase(first[0], str.title), text)


def _replace(text: str, old: str, new: str) -> str:
    check_length(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


def _indent(spaces: int, text: str) -> str:
    if spaces < 0:
        raise HclError("the number of spaces cannot be negative")
    check_length(spaces)
    return _replace(text, "\n", "\n" + " " * spaces) if "\n" in text else text


def _join(separator: str, *lists: list[str]) -> str:
    parts = [part for strings in lists for part in strings]
    check_length(len(separator) * len(parts))
    return separator.join(parts)


def _split(separator: str, text: str) -> Seq:
    return Seq(text.split(separator) if separator else text, "list")


def _substr(text: str, offset: int, length: int) -> str:
    tail = characters(text)[offset:]
    return "".join(tail if length < 0 else tail[:length])


def _trim(text: str, cut: str) -> str:
    """Unlike `str.strip`, it takes no longer when there are many characters to cut."""
    is_cut = set(cut).__contains__
    tail = "".join(dropwhile(is_cut, text))
    return "".join(dropwhile(is_cut, reversed(tail)))[::-1]


def compile_pattern(pattern: str, text_length: int, context: Context) -> Any:
    """RE2 takes time in proportion to the pattern's size times the text's, so charge for that."""
    context.budget.spend(100)
    try:
        compiled = compile_regexp(pattern)
    except ValueError as reason:
        context.budget.spend(10_000)
        raise HclError(f"this is not a regular expression: {reason}") from None
    context.budget.spend(compiled.programsize * (1 + text_length // 1000))
    return compiled


def _regex_replace(context: Context, text: str, pattern: str, replacement: str) -> str:
    compiled = compile_pattern(pattern, len(text), context)
    template = _GROUP_REFERENCE.split(replacement)
    groups = {**compiled.groupindex, **{str(n): n for n in range(compiled.groups + 1)}}
    parts: list[str] = []
    length, done = 0, None
    for match in compiled.finditer(text):
        # Any one search may have read to the end of the text.
        context.budget.spend(10 + len(template) + len(groups) + len(text) // 2000)
        if match.end() == done:
            continue  # an empty match just after another match does not count
        for part in (text[done : match.start()], *_expand(template, match, groups)):
            length += len(part)
            check_length(length)
            parts.append(part)
        done = match.end()
    return "".join(parts) + text[done:]


def _expand(template: list[str], match: Any, groups: dict[str, int]) -> Iterator[str]:
    """`template` alternates between text and what followed a `$`."""
    for position, part in enumerate(template):
        if position % 2 == 0 or part == "$":
            yield part
        elif (name := part.strip("{}")) in groups:
            yield match[groups[name]] or ""


FUNCTIONS = {
    "chomp": Function(lambda text: text.rstrip("\r\n"), as_string),
    "indent": Function(_indent, as_integer, as_string),
    "join": Function(_join, as_string, as_strings, rest=as_strings),
    "lower": Function(_lower, as_string, cost=3),
    "regex_replace": Function(_regex_replace, as_string, as_string, as_string, takes_context=True),
    "replace": Function(_replace, as_string, as_string, as_string),
    "split": Function(_split, as_string, as_string),
    "strlen": Function(lambda text: len(characters(text)), as_string, cost=BY_CHARACTER),
    "strrev": Function(reverse_text, as_string, cost=BY_CHARACTER),
    "substr": Function(_substr, as_string, as_integer, as_integer, cost=BY_CHARACTER),
    "title": Function(_title, as_string, cost=BY_CHARACTER),
    "trim": Function(_trim, as_string, as_string, cost=BY_CHARACTER),
    "trimprefix": Function(str.removeprefix, as_string, as_string),
    "trimspace": Function(str.strip, as_string),
    "trimsuffix": Function(str.removesuffix, as_string, as_string),
    "upper": Function(lambda text: _recase(text, str.upper), as_string, cost=3),
}
