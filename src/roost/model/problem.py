"""What is wrong with a job, and where.

A message names its place in words, so it reads well with or without a file and a line.
"""

from collections.abc import Iterable
from typing import NamedTuple

DocumentPath = tuple[str | int, ...]
"""A place in Nomad's JSON form of a job, such as `("TaskGroups", 0, "Count")`."""


class Problem(NamedTuple):  # No Record: every command imports this, and msgspec loads slowly.
    message: str
    path: DocumentPath = ()
    file: str = ""
    line: int = 0

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        return f"{place}: {self.message}" if self.file else self.message


class InvalidJob(Exception):
    """A job cannot be accepted, for all the reasons in `problems`."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


_LONGEST_QUOTE = 80
_MOST_CANDIDATES = 300


def quoted(text: str) -> str:
    """A user's text for a message: in quotes, short, and with nothing that a terminal obeys."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:_LONGEST_QUOTE])
    return f'"{shown}..."' if len(text) > _LONGEST_QUOTE else f'"{shown}"'


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def did_you_mean(word: str, candidates: Iterable[str]) -> str:
    """The end of a message, `; did you mean "x"?`, or "" if no candidate is close to `word`."""
    from difflib import get_close_matches  # Only mistakes pay for this import.

    spellings = {candidate.lower(): candidate for candidate in sorted(candidates)}
    if len(spellings) > _MOST_CANDIDATES:
        return ""  # Comparing is slow, and a job chooses how many names it has.
    close = get_close_matches(word[:_LONGEST_QUOTE].lower(), spellings, n=1, cutoff=0.7)
    return f"; did you mean {quoted(spellings[close[0]])}?" if close else ""
