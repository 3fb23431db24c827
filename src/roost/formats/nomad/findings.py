"""What reading and checking a job found, and how that is put into words.

A check gives only a path and a complaint. The path supplies the rest of the sentence:

    ("TaskGroups", 0, "Count"), "is -1; ..."   ->   group "g": count is -1; ...
"""

from typing import Any, NamedTuple

from roost.model.job import Block, Job
from roost.model.job.schema import Setting, Shape, settings
from roost.model.limits import MAX_PROBLEMS
from roost.model.problem import DocumentPath, Problem, quoted

Json = dict[str, Any]


class Finding(NamedTuple):
    path: DocumentPath
    complaint: str


class GaveUp(Exception):
    """The job is refused, and looking further would cost more than it tells."""


class Findings:
    def __init__(self) -> None:
        self.errors: list[Finding] = []
        self.warnings: list[Finding] = []

    def error(self, path: DocumentPath, complaint: str) -> None:
        if len(self.errors) == MAX_PROBLEMS:
            raise self.give_up((), f"has more errors than the limit of {MAX_PROBLEMS} to report")
        self.errors.append(Finding(path, complaint))

    def give_up(self, path: DocumentPath, complaint: str) -> GaveUp:
        """Record a last error, and return the exception to raise."""
        self.errors.append(Finding(path, complaint))
        return GaveUp()

    def warn(self, path: DocumentPath, complaint: str) -> None:
        if len(self.warnings) == MAX_PROBLEMS:
            path, complaint = (), f"has more warnings than the limit of {MAX_PROBLEMS} to report"
        if self.takes_warnings:
            self.warnings.append(Finding(path, complaint))

    @property
    def takes_warnings(self) -> bool:
        return len(self.warnings) <= MAX_PROBLEMS


def explain(finding: Finding, job: Json) -> Problem:
    """The finding as a sentence. `job` is what was read, and gives the blocks their names."""
    *place, subject = _nouns(finding.path, job)
    where = ", ".join(place[1:] or place)  # The job is named only where nothing else is.
    sentence = f"{subject} {finding.complaint}"
    return Problem(f"{where}: {sentence}" if where else sentence, finding.path)


def _nouns(path: DocumentPath, job: Json) -> list[str]:
    nouns = [f"job {quoted(job['ID'])}" if job.get("ID") else "the job"]
    block: type[Block] = Job
    value: Any = job
    steps = list(path)
    while steps:
        key = steps.pop(0)
        setting = next((each for each in settings(block) if each.json == key), None)
        if setting is None:
            return [*nouns, quoted(str(key))]
        value = _child(value, key)
        if setting.block is None:
            return [*nouns, noun_of(setting) + "".join(map(_subscript, steps))]
        block, name = setting.block, ""
        if setting.shape is not Shape.ONE and steps:
            position = steps.pop(0)
            value = _child(value, position)
            name = _name(value, position)
        nouns.append(f"{noun_of(setting)} {name}".rstrip())
    return nouns


def noun_of(setting: Setting) -> str:
    """What a job file calls the setting."""
    return "port" if setting.field == "reserved_ports" else setting.hcl or setting.field


def _child(value: Any, step: str | int) -> Any:
    try:
        return value[step]
    except (LookupError, TypeError):
        return None


def _name(block: Any, position: str | int) -> str:
    if isinstance(position, str):
        return quoted(position)
    name = _child(block, "Name") or _child(block, "Label")
    return quoted(name) if name else str(position + 1)


def _subscript(step: str | int) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    return f".{step}" if step.isidentifier() and len(step) < 40 else f"[{quoted(step)}]"
