"""Renders one template from the answers at hand. It blocks, so it runs in a thread.

A query with no answer yet reads as empty, so that one attempt finds as many queries as it can.
Whatever that attempt made, or failed at, counts for nothing.

A rendering follows from its text and from what it read. So a task that would read the very same
takes the result of the last task that rendered that text.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from random import Random, SystemRandom
from typing import Any
from weakref import WeakValueDictionary

from roost.formats.templates import Missing, Program, Query, TemplateError, parse, render
from roost.formats.templates.values import from_bytes, to_bytes
from roost.model.job.files import Template
from roost.model.problem import quoted
from roost.node.tasks.interpolation import Scope
from roost.node.templates.files import TaskFiles
from roost.node.templates.source import Answer

_MOST_QUERIES = 500


@dataclass(frozen=True)
class Setting:
    """What all the templates of a task have in common."""

    namespace: str
    own_paths: tuple[str, ...]
    scope: Scope
    files: TaskFiles


@dataclass
class Attempt:
    """The surroundings of one rendering, and a record of what it read and made."""

    setting: Setting
    answers: Mapping[Query, Answer]
    asked: dict[Query, Answer | None] = field(default_factory=dict)
    files_read: dict[str, bytes | None] = field(default_factory=dict)
    env_read: dict[str, str | None] = field(default_factory=dict)
    has_read_paths: bool = False
    is_unique: bool = False  # It read the time, or drew something at random.
    content: bytes | None = None
    missing: str = ""

    @property
    def namespace(self) -> str:
        return self.setting.namespace

    @property
    def own_paths(self) -> tuple[str, ...]:
        self.has_read_paths = True
        return self.setting.own_paths

    @property
    def informed(self) -> bool:
        return all(self.asked.values())

    def ask(self, query: Query) -> Any:
        if query not in self.asked and len(self.asked) == _MOST_QUERIES:
            raise TemplateError(f"a template can read {_MOST_QUERIES} variables and services")
        answer = self.asked[query] = self.answers.get(query)
        if answer and answer.forbidden:
            if query.kind != "var" or query.name in self.own_paths:
                raise Missing("an answer; the server refuses this node's token or this allocation")
            paths = ", ".join(self.own_paths)
            raise TemplateError(
                f"permission denied for {quoted(query.name)}; this task reads {paths}"
            )
        return answer.data if answer else None

    def env(self, name: str) -> str | None:
        value = self.setting.scope.variables.get(name)
        self.env_read[name] = self.setting.scope.node.lookup(name) if value is None else value
        return self.env_read[name]

    def read_file(self, path: str) -> str:
        if self.setting.files.is_foreign(path):
            raise TemplateError(f"{quoted(path)} is outside the task's folder")
        if path not in self.files_read:
            self.files_read[path] = self.setting.files.read(path)
        if (content := self.files_read[path]) is None:
            raise Missing(f"file({path})")
        return from_bytes(content)

    def now_ns(self) -> int:
        self.is_unique = True
        return time.time_ns()

    def randomness(self) -> Random:
        self.is_unique = True
        return SystemRandom()

    def would_repeat(self, other: "Attempt") -> bool:
        """Whether all that `other` read is the same here."""
        return (
            not (other.is_unique or other.files_read)
            and self.namespace == other.namespace
            and (not other.has_read_paths or self.own_paths == other.own_paths)
            and all(self.answers.get(query) is was for query, was in other.asked.items())
            and all(self.env(name) == was for name, was in other.env_read.items())
        )

    def files_changed(self) -> bool:
        return any(self.setting.files.read(path) != was for path, was in self.files_read.items())


@dataclass
class _Text:
    """Shared by the templates that have this text, for as long as there are any."""

    program: Program
    last: Attempt | None = None  # That made content.


_texts: WeakValueDictionary[tuple[str, str, str, bool], _Text] = WeakValueDictionary()


class Renderer:
    def __init__(self, template: Template, setting: Setting) -> None:
        self._template, self._setting = template, setting
        self._destination = self._fill(template.destination)

    def attempt(self, answers: Mapping[Query, Answer]) -> Attempt:
        shared = self._text
        if (last := shared.last) and Attempt(self._setting, answers).would_repeat(last):
            return replace(last, setting=self._setting, answers=answers)
        attempt = Attempt(self._setting, answers)
        try:
            text = render(shared.program, attempt, self._template.error_on_missing_key)
        except Missing as missing:
            attempt.missing = str(missing) if attempt.informed else ""
        except TemplateError:
            if attempt.informed:
                raise
        else:
            if attempt.informed:
                attempt.content = _encoded(text)
                shared.last = attempt
        return attempt

    def on_disk(self) -> bytes | None:
        try:
            return self._setting.files.read(self._destination)
        except TemplateError:
            return None  # Writing will replace what is there, or say why it cannot.

    def write(self, content: bytes) -> None:
        template = self._template
        mode = int(template.perms or "644", 8)
        self._setting.files.write(self._destination, content, mode, template.uid, template.gid)

    @cached_property
    def _text(self) -> _Text:
        template, text = self._template, self._template.data
        if template.source and not text:
            source = self._fill(template.source)
            if (content := self._setting.files.read(source)) is None:
                raise TemplateError(f"the task's folder has no file {quoted(template.source)}")
            text = from_bytes(content)
        spelling = text, template.left_delimiter, template.right_delimiter
        key = *spelling, template.error_on_missing_key
        return _texts.get(key) or _texts.setdefault(key, _Text(parse(*spelling)))

    def _fill(self, path: str) -> str:
        return self._setting.scope.fill_known(path)


def _encoded(text: str) -> bytes:
    try:
        return to_bytes(text)
    except UnicodeEncodeError:
        raise TemplateError("the result holds half of a surrogate pair") from None
