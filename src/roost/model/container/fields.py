"""Reads a driver's `config`, which a job may write loosely, into values of fixed types.

As in Nomad, text may stand for a number or a flag, and a block is a map or a list of maps. A reader
raises ValueError with the rest of a sentence. Until a node has filled in a value's references,
what it will be is unknown, so it draws no complaint.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, TypeVar

from roost.model.duration import parse_duration
from roost.model.limits import MAX_ARGUMENT_BYTES
from roost.model.problem import DocumentPath, did_you_mean, quoted

T = TypeVar("T")
D = TypeVar("D")
Reader = Callable[[Any], T]

_LARGEST = 2**62
_SIZE = re.compile(r"([0-9]{1,18}) ?(?:([kmgt])i?)?b?", re.IGNORECASE)


class Complaint(NamedTuple):
    path: DocumentPath
    text: str
    is_fatal: bool = True


class Fields:
    """One block. It notes which names were asked for, and so knows which others are unknown."""

    def __init__(
        self,
        given: dict[str, Any],
        is_filled: bool,
        path: DocumentPath = (),
        complaints: list[Complaint] | None = None,
    ) -> None:
        self._given, self._is_filled, self._path = given, is_filled, path
        self.complaints = [] if complaints is None else complaints
        self.asked: set[str] = set()

    def one(self, name: str, read: Reader[T], default: D) -> T | D:
        value = self._value(name)
        return default if value is None else next(self._read(value, read, name), default)

    def required(self, name: str, read: Reader[str]) -> str:
        if self._value(name) is None:
            self.refuse("is missing", name)
        return self.one(name, read, "")

    def fixed(self, name: str, read: Reader[object]) -> None:
        """Checks a value that is used as it stands, and so can hold no reference."""
        if _awaits_filling(self._value(name)):
            self.refuse("cannot hold a reference", name)
        self.one(name, read, None)

    def each(self, name: str, read: Reader[T]) -> tuple[T, ...]:
        items = enumerate(self.one(name, _listed, ()))
        return tuple(each for index, item in items for each in self._read(item, read, name, index))

    def named(self, name: str, read: Callable[[str, Any], T]) -> dict[str, T]:
        """A map whose keys the job chooses."""
        pairs = (self.one(name, _merged, None) or {}).items()
        return {
            key: each
            for key, item in pairs
            for each in self._read(item, partial(read, key), name, key)
        }

    def block(self, name: str, read: Callable[["Fields"], T]) -> T:
        """One that is left out reads as empty."""
        given = self.one(name, _merged, None)
        return self._nested(given or {}, read, name)

    def blocks(self, name: str, read: Callable[["Fields"], T]) -> tuple[T, ...]:
        given = enumerate(self.one(name, _maps, ()))
        return tuple(self._nested(each, read, name, index) for index, each in given)

    def holds_text(self, name: str) -> bool:
        """Whether a list has the short form, with text in the place of blocks."""
        value = self._value(name)
        return isinstance(value, list | tuple) and any(isinstance(each, str) for each in value)

    def ignore(self, name: str, consequence: str) -> None:
        if self._value(name):
            self.warn(f"is not supported yet: {consequence}", name)

    def refuse(self, complaint: str, *steps: str | int) -> None:
        self.complaints.append(Complaint((*self._path, *steps), complaint))

    def warn(self, complaint: str, *steps: str | int) -> None:
        self.complaints.append(Complaint((*self._path, *steps), complaint, is_fatal=False))

    def _value(self, name: str) -> Any:
        self.asked.add(name)
        return None if self._given.get(name) == "" else self._given.get(name)

    def _read(self, value: Any, read: Reader[T], *steps: str | int) -> Iterator[T]:
        try:
            yield read(value)
        except ValueError as error:
            if self._is_filled or not _awaits_filling(value):
                self.refuse(str(error), *steps)

    def _nested(self, given: dict[str, Any], read: Callable[["Fields"], T], *steps: str | int) -> T:
        fields = Fields(given, self._is_filled, (*self._path, *steps), self.complaints)
        value = read(fields)
        for key in given:
            if key not in fields.asked:
                fields.refuse(f"is not a setting{did_you_mean(key, fields.asked)}", key)
        return value


def text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str | int | float):
        raise ValueError("must be text")
    if "\0" in (written := str(value)):
        raise ValueError("holds a NUL character, which no process can be given")
    if len(written.encode()) > MAX_ARGUMENT_BYTES:
        raise ValueError(f"is over a process's limit of {MAX_ARGUMENT_BYTES:,} bytes")
    return written


def wrong(value: Any, rule: str) -> ValueError:
    return ValueError(f"is {quoted(text(value))}; {rule}")


def flag(value: Any) -> bool:
    if isinstance(value, list | dict) or text(value).lower() not in ("true", "false", "1", "0"):
        raise ValueError("must be true or false")
    return text(value).lower() in ("true", "1")


def number(least: int, most: int = _LARGEST) -> Reader[int]:
    def read(value: Any) -> int:
        digits = text(value).removesuffix(".0")
        if not re.fullmatch(r"-?[0-9]{1,19}", digits) or not least <= int(digits) <= most:
            limits = f"of at least {least}" if most == _LARGEST else f"from {least} to {most:,}"
            raise wrong(value, f"it must be a whole number {limits}")
        return int(digits)

    return read


def size_bytes(value: Any) -> int:
    found = _SIZE.fullmatch(text(value).removesuffix(".0"))
    size: int = int(found[1]) * 1024 ** " kmgt".index((found[2] or " ").lower()) if found else -1
    if not 0 <= size <= _LARGEST:
        raise wrong(value, 'it must be a number of bytes, or a size such as "64m"')
    return size


def duration_ns(value: Any) -> int:
    try:
        if (read_ns := parse_duration(text(value))) >= 0:
            return read_ns
    except ValueError:
        pass
    raise wrong(value, 'it must be a duration such as "30s"')


def choice(*choices: str) -> Reader[str]:
    def read(value: Any) -> str:
        if text(value) not in choices:
            raise wrong(value, f"it must be {' or '.join(map(quoted, choices))}")
        return text(value)

    return read


def matching(pattern: str, rule: str) -> Reader[str]:
    def read(value: Any) -> str:
        if not re.fullmatch(pattern, text(value)):
            raise wrong(value, rule)
        return text(value)

    return read


def _awaits_filling(value: Any) -> bool:
    return isinstance(value, str) and "${" in value.replace("$${", "")


def _listed(value: Any) -> list[Any]:
    if not isinstance(value, list | tuple):
        raise ValueError("must be a list")
    return list(value)


def _maps(value: Any) -> list[dict[str, Any]]:
    maps = list(value) if isinstance(value, list | tuple) else [value]
    if not all(isinstance(each, dict) for each in maps):
        raise ValueError("must be a block")
    return maps


def _merged(value: Any) -> dict[str, Any]:
    return {key: item for each in _maps(value) for key, item in each.items()}
