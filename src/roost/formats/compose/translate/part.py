"""A part of a project's model that knows its place, and what is found wrong with such parts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

from roost.formats.compose.project import Place, Project
from roost.model.duration import parse_duration
from roost.model.limits import MAX_PROBLEMS
from roost.model.problem import DocumentPath, Problem, did_you_mean, quoted

_OTHERS_NAMED = 5

_T = TypeVar("_T")


class Complaints:
    """One that is made of the same key in several places is told once, with those places."""

    def __init__(self) -> None:
        self._places: dict[tuple[DocumentPath, str], dict[Place, None]] = {}
        self._subjects: set[DocumentPath] = set()

    def add(self, path: DocumentPath, place: Place, complaint: str) -> None:
        key = tuple(step for step in (*path[:1], *path[2:]) if isinstance(step, str))
        self._places.setdefault((key, complaint), {})[place] = None
        self._subjects.update((path[:1], path[:2]))

    def concern(self, subject: DocumentPath) -> bool:
        """Whether any is about this top-level key, or this thing in one."""
        return subject in self._subjects

    def problems(self) -> tuple[Problem, ...]:
        told = []
        for (_, complaint), places in self._places.items():
            first, *others = sorted(places, key=lambda each: (each.file, each.line))
            told.append(first.problem(complaint + _also(first, others)))
        told.sort(key=lambda each: (each.file, each.line))
        if (untold := len(told) - MAX_PROBLEMS) > 0:
            told[MAX_PROBLEMS:] = [Problem(f"and {untold:,} more")]
        return tuple(told)


def _also(first: Place, others: list[Place]) -> str:
    """An anchor gives many services a key that is written once."""
    spots = {(each.file, each.line): None for each in others}
    spots.pop((first.file, first.line), None)
    named = [f"line {line}" if file == first.file else f"{file}:{line}" for file, line in spots]
    if len(named) > _OTHERS_NAMED:
        named[_OTHERS_NAMED:] = [f"and {len(named) - _OTHERS_NAMED:,} more"]
    return f" (also at {', '.join(named)})" if named else ""


class Report:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.errors, self.warnings, self.needs = Complaints(), Complaints(), Complaints()
        self.origins: dict[tuple[DocumentPath, bytes], Part] = {}
        self._derived: dict[object, Any] = {}

    @property
    def root(self) -> "Part":
        return Part(self.project.model, (), self)

    def of_all_services(self, derive: Callable[["Part"], _T]) -> _T:
        """Worked out once, or each service would look at every other."""
        if derive not in self._derived:
            self._derived[derive] = derive(self.root["services"])
        derived: _T = self._derived[derive]
        return derived


@dataclass(frozen=True)
class Part:
    """One that the model lacks has the value None, and so have all within it."""

    value: Any
    path: DocumentPath
    report: Report

    def __getitem__(self, key: str) -> "Part":
        value = self.value.get(key) if isinstance(self.value, dict) else None
        return Part(value, (*self.path, key), self.report)

    def __iter__(self) -> Iterator["Part"]:
        """A list's items, or a mapping's values in the order of their keys."""
        if isinstance(self.value, dict):
            return (self[key] for key in sorted(self.value))
        items = enumerate(self.value if isinstance(self.value, list) else ())
        return (Part(item, (*self.path, index), self.report) for index, item in items)

    def __bool__(self) -> bool:
        return bool(self.value)

    @property
    def is_set(self) -> bool:
        return self.value is not None

    @property
    def name(self) -> str:
        """The key that it stands under."""
        return str(self.path[-1])

    @property
    def root(self) -> "Part":
        return self.report.root

    @property
    def stack(self) -> str:
        return self.report.project.name

    @property
    def place(self) -> Place:
        return self.report.project.place_of(self.path)

    @property
    def text(self) -> str:
        if isinstance(self.value, bool):
            return str(self.value).lower()
        return "" if self.value is None else str(self.value)

    @property
    def texts(self) -> list[str]:
        return [each.text for each in self]

    def count(self, default: int = 0) -> int:
        """A whole number, which the model may hold as text."""
        if self.text.isascii() and self.text.isdigit() and len(self.text) < 20:
            return int(self.text)
        if self.is_set:
            self.wrong("it must be a whole number, 0 or more")
        return default

    def duration_ns(self, default: int = 0) -> int:
        try:
            duration_ns = parse_duration(self.text) if self.is_set else default
        except ValueError as error:
            self.error(str(error))
            return default
        if duration_ns < 0:
            self.wrong("it cannot be negative")
            return default
        return duration_ns

    def one_of(self, default: str, *others: str) -> str:
        choices = (default, *others)
        if self.text in choices:
            return self.text
        if self:
            self.wrong(f"it must be one of {', '.join(choices)}{did_you_mean(self.text, choices)}")
        return default

    def gives(self, piece: _T) -> _T:
        """Notes that what a job's review says of this piece of the job is about this part."""
        self.report.origins.setdefault((self.path[:2], msgspec.json.encode(piece)), self)
        return piece

    def giver_of(self, piece: object) -> "Part | None":
        """Among the parts of this service."""
        return self.report.origins.get((self.path[:2], msgspec.json.encode(piece)))

    def error(self, complaint: str) -> None:
        self.report.errors.add(self.path, self.place, complaint)

    def wrong(self, rule: str) -> None:
        self.error(f"is {quoted(self.text)}; {rule}")

    def warn(self, complaint: str) -> None:
        self.report.warnings.add(self.path, self.place, complaint)

    def need(self, complaint: str) -> None:
        """Warns of what must be provided before the stack runs."""
        self.warn(complaint)
        self.report.needs.add(self.path, self.place, complaint)

    def ignored(self, reason: str) -> None:
        self.warn(f"is ignored: {reason}")
