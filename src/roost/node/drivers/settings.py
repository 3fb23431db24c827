"""Reads a task's `config`. Validation has seen it, but not with its references filled in."""

import difflib
from collections.abc import Sequence
from pathlib import Path

from roost.model.job import Task
from roost.model.problem import quoted
from roost.node.drivers.driver import CannotStart


class Settings:
    def __init__(self, task: Task, known: Sequence[str]) -> None:
        self._driver, self._config = task.driver, task.config
        for name in task.config:
            if name not in known:
                close = difflib.get_close_matches(name, known, n=1)
                advice = f'did you mean "{close[0]}"?' if close else f"it has {', '.join(known)}"
                raise self.invalid(f"has no setting {quoted(name)}; {advice}")

    def invalid(self, problem: str) -> CannotStart:
        return CannotStart("Failed Validation", f"The config of {self._driver} {problem}")

    def required(self, name: str) -> str:
        if not self._config.get(name):
            raise self.invalid(f'needs a "{name}"')
        return self._text(self._config[name], name)

    def texts(self, name: str) -> list[str]:
        values = self._config.get(name) or []
        if not isinstance(values, list):
            raise self.invalid(f'needs a list for "{name}"')
        return [self._text(value, name) for value in values]

    def path(self, name: str, default: Path) -> Path:
        path = Path(self._text(self._config.get(name) or str(default), name))
        if not path.is_absolute():
            raise self.invalid(f'needs an absolute path for "{name}", not {quoted(str(path))}')
        return path

    def choice(self, name: str, *choices: str) -> str:
        """The first is the default."""
        value = self._text(self._config.get(name) or choices[0], name)
        if value not in choices:
            allowed = " or ".join(map(quoted, choices))
            raise self.invalid(f'needs {allowed} for "{name}", not {quoted(value)}')
        return value

    def _text(self, value: object, name: str) -> str:
        if isinstance(value, bool):
            return str(value).lower()
        if not isinstance(value, str | int | float):
            raise self.invalid(f'needs text for "{name}"')
        return str(value)
