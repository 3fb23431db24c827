"""A block together with its place in a job, and the checks that settings have in common."""

import functools
import re
from collections.abc import Collection

from roost.formats.nomad.findings import Findings
from roost.model.duration import format_duration
from roost.model.job import Block, Group, Job, Task
from roost.model.job.schema import Setting, Shape, settings
from roost.model.limits import MAX_RESOURCE
from roost.model.problem import DocumentPath, did_you_mean, quoted

_NO_GROUP, _NO_TASK = Group(), Task()
_ONE, _MAP = Shape.ONE, Shape.MAP  # An enum's members are slow to look up.


@functools.cache
def _by_field(block: type[Block]) -> dict[str, Setting]:
    return {setting.field: setting for setting in settings(block)}


@functools.cache
def _nested(block: type[Block]) -> tuple[str, ...]:
    return tuple(setting.field for setting in settings(block) if setting.block)


class Site:
    """`group` and `task` are those that hold the block, or empty ones where none does.

    Methods name a setting by its field. `steps` lead further, to an item of a list or map.
    """

    __slots__ = ("block", "findings", "group", "job", "path", "task")

    def __init__(self, job: Job, findings: Findings) -> None:
        self.block: Block = job
        self.path: DocumentPath = ()
        self.job, self.group, self.task = job, _NO_GROUP, _NO_TASK
        self.findings = findings

    def walk(self) -> list["Site"]:
        """This site and all within it."""
        found, block = [self], self.block
        for field in _nested(type(block)):
            if getattr(block, field):
                for site in self.within(field):
                    found += site.walk()
        return found

    def within(self, field: str) -> list["Site"]:
        """The sites of the blocks that one setting holds."""
        if not (value := getattr(self.block, field)):
            return []
        setting = self.setting(field)
        if setting.shape is _ONE:
            return [self._child(value, setting.json)]
        items = value.items() if setting.shape is _MAP else enumerate(value)
        return [self._child(block, setting.json, position) for position, block in items]

    def _child(self, block: Block, *steps: str | int) -> "Site":
        site = Site(self.job, self.findings)
        site.block, site.path = block, self.path + steps
        site.group = block if isinstance(block, Group) else self.group
        site.task = block if isinstance(block, Task) else self.task
        return site

    @property
    def in_task(self) -> bool:
        return self.task is not _NO_TASK

    def setting(self, field: str) -> Setting:
        return _by_field(type(self.block))[field]

    def shown(self, field: str) -> str:
        """The setting's value as a job file would give it."""
        value = getattr(self.block, field)
        if self.setting(field).is_duration:
            return format_duration(value)
        return quoted(value) if isinstance(value, str) else str(value).lower()

    def refuse(self, complaint: str) -> None:
        """Complain of the block as a whole."""
        self.findings.error(self.path, complaint)

    def error(self, field: str, complaint: str, *steps: str | int) -> None:
        self.findings.error((*self.path, self.setting(field).json, *steps), complaint)

    def warn(self, field: str, complaint: str, *steps: str | int) -> None:
        self.findings.warn((*self.path, self.setting(field).json, *steps), complaint)

    def wrong(self, field: str, rule: str) -> None:
        self.error(field, f"is {self.shown(field)}; {rule}")

    def required(self, *fields: str) -> None:
        for field in fields:
            if not getattr(self.block, field):
                self.error(field, "is missing")

    def not_negative(self, *fields: str) -> None:
        for field in fields:
            if (getattr(self.block, field) or 0) < 0:
                self.wrong(field, "it cannot be negative")

    def positive(self, *fields: str) -> None:
        for field in fields:
            if getattr(self.block, field) <= 0:
                self.wrong(field, "it must be more than 0")

    def at_least(self, field: str, least: int) -> None:
        if getattr(self.block, field) < least:
            shown = format_duration(least) if self.setting(field).is_duration else least
            self.wrong(field, f"it must be at least {shown}")

    def amount(self, field: str, least: int) -> None:
        """A number of MHz or MB."""
        self.at_least(field, least)
        if getattr(self.block, field) > MAX_RESOURCE:
            self.wrong(field, f"the limit is {MAX_RESOURCE:,}")

    def matches(self, field: str, pattern: str, rule: str) -> None:
        if not re.fullmatch(pattern, getattr(self.block, field)):
            self.wrong(field, rule)

    def between(self, field: str, least: int, most: int) -> None:
        if not least <= getattr(self.block, field) <= most:
            self.wrong(field, f"it must be from {least} to {most}")

    def less_than(self, field: str, other: str) -> None:
        if getattr(self.block, field) >= getattr(self.block, other):
            self.wrong(field, f"it must be less than {self.named(other)}")

    def named(self, field: str) -> str:
        """A setting and its value, for a complaint about another: `delay (15s)`."""
        return f"{self.setting(field).hcl} ({self.shown(field)})"

    def one_of(self, field: str, *choices: str) -> None:
        """An empty choice allows the setting to be left out."""
        value = getattr(self.block, field)
        if value not in choices:
            named = [choice for choice in choices if choice]
            self.wrong(field, f"it must be {_either(named)}{did_you_mean(value, named)}")

    def unique(self, field: str, key: str) -> None:
        """No two of the blocks in `field` have the same `key`."""
        if len(getattr(self.block, field)) < 2:
            return
        seen = set()
        for site in self.within(field):
            value = getattr(site.block, key)
            if value and value in seen:
                site.refuse(f"has the same {site.setting(key).hcl} as an earlier one")
            seen.add(value)


def _either(choices: Collection[str]) -> str:
    """`"a", "b" or "c"`."""
    *others, last = map(quoted, choices)
    return f"{', '.join(others)} or {last}" if others else last
