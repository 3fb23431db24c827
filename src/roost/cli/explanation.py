"""The server's account of why a job waits, as lines: what each reason is about, then the reason."""

import shlex
from collections.abc import Iterator, Sequence
from itertools import groupby

from roost.cli.describe import namespace_words
from roost.cli.output import Json
from roost.model.problem import quoted

_MOST_NAMED = 8


def why_command(job_id: str, namespace: str) -> str:
    return shlex.join(["roost", "why", *namespace_words(namespace), job_id])


def reason_lines(explanation: Json) -> Iterator[str]:
    by_subject: dict[str, list[str]] = {}
    for reason in explanation["Reasons"] or ():
        by_subject.setdefault(_subject(reason), []).append(reason["Text"])
    for subject, texts in by_subject.items():
        yield f"{subject}:"
        yield from (f"  {text}" for text in texts)


def _subject(reason: Json) -> str:
    if not reason["Group"]:
        return "The job"
    group = f"Group {quoted(reason['Group'])}"
    if nodes := reason["Nodes"]:
        return f"{group}, {'node' if len(nodes) == 1 else 'nodes'} {_some(sorted(nodes))}"
    if slots := reason["Slots"]:
        return f"{group}, {'slot' if len(slots) == 1 else 'slots'} {_some(list(_ranges(slots)))}"
    return group


def _ranges(numbers: Sequence[int]) -> Iterator[str]:
    for _, run in groupby(enumerate(sorted(numbers)), key=lambda pair: pair[1] - pair[0]):
        first, *rest = (number for _, number in run)
        yield f"{first}-{rest[-1]}" if rest else str(first)


def _some(words: Sequence[str]) -> str:
    more = f" and {len(words) - _MOST_NAMED} more" if len(words) > _MOST_NAMED else ""
    return ", ".join(words[:_MOST_NAMED]) + more
