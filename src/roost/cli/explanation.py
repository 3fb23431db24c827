"""The server's account of why a job waits, as lines: what each reason is about, then the reason."""

from collections.abc import Container, Iterator, Sequence
from itertools import groupby

from roost.cli.output import Json, warn
from roost.model.hints import suggested
from roost.model.problem import quoted
from roost.model.stack import JOB_TERMS, STACK_TERMS

_MOST_NAMED = 8


def why_command(job_id: str, namespace: str) -> str:
    return suggested("why", namespace, job_id)


def print_warnings(explanation: Json) -> None:
    for warning in explanation.get("Warnings") or ():
        warn(warning)


def reason_lines(explanation: Json, shown: Container[str] = ()) -> Iterator[str]:
    """`shown` are the ids of the jobs whose own trouble the reader is told elsewhere."""
    by_subject: dict[str, list[str]] = {}
    for reason in explanation["Reasons"] or ():
        if reason.get("About") not in shown:
            subject = _subject(reason, explanation.get("Service", ""))
            by_subject.setdefault(subject, []).append(reason["Text"])
    for subject, texts in by_subject.items():
        yield f"{subject}:"
        yield from (f"  {text}" for text in texts)


def _subject(reason: Json, service: str) -> str:
    if reason.get("About"):
        return "What it waits for"
    if not (name := reason["Group"] or service):
        return "The job"
    terms = STACK_TERMS if service else JOB_TERMS
    group = f"{terms.group.capitalize()} {quoted(name)}"
    if nodes := reason["Nodes"]:
        return f"{group}, {'node' if len(nodes) == 1 else 'nodes'} {_some(sorted(nodes))}"
    if slots := [each + bool(service) for each in reason["Slots"]]:  # Compose counts from 1.
        return f"{group}, {terms.slot}{'s' * (len(slots) > 1)} {_some(list(_ranges(slots)))}"
    return group


def _ranges(numbers: Sequence[int]) -> Iterator[str]:
    for _, run in groupby(enumerate(sorted(numbers)), key=lambda pair: pair[1] - pair[0]):
        first, *rest = (number for _, number in run)
        yield f"{first}-{rest[-1]}" if rest else str(first)


def _some(words: Sequence[str]) -> str:
    more = f" and {len(words) - _MOST_NAMED} more" if len(words) > _MOST_NAMED else ""
    return ", ".join(words[:_MOST_NAMED]) + more
