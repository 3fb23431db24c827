"""Tables, and indexes that follow them. A row changes only by `Table.write` or `Table.insert`."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from itertools import compress
from typing import Any, Generic, TypeVar

from roost.model.record import Stored

Key = str | int
Row = TypeVar("Row", bound=Stored)
Row_contra = TypeVar("Row_contra", bound=Stored, contravariant=True)

_NOTHING: Mapping[Any, Any] = {}


class Follower(ABC, Generic[Row_contra]):
    @abstractmethod
    def follow(self, key: Key, old: Row_contra | None, new: Row_contra | None) -> None: ...

    def follow_new(self, rows: Mapping[Key, Row_contra]) -> None:
        """The same as following each in turn. A follower of a large table has a quicker way."""
        for key, row in rows.items():
            self.follow(key, None, row)


FollowerT = TypeVar("FollowerT", bound=Follower[Any])


class _Followed(ABC, Generic[Row]):
    def __init__(self) -> None:
        self._followers: list[Follower[Row]] = []

    @abstractmethod
    def _rows_now(self) -> Mapping[Key, Row]: ...

    def followed_by(self, follower: FollowerT) -> FollowerT:
        """Tell `follower` of the rows that there are, and of every later write."""
        follower.follow_new(self._rows_now())
        self._followers.append(follower)
        return follower

    def index(self, group_of: Callable[[Row], Hashable]) -> "Index[Row]":
        return self.followed_by(Index(group_of))


class Table(_Followed[Row]):
    def __init__(self, name: str, row_type: type[Row], key_of: Callable[[Row], Key]) -> None:
        super().__init__()
        self.name = name
        self.row_type = row_type
        self.key_of = key_of
        self.rows: dict[Key, Row] = {}
        self.get: Callable[[Key], Row | None] = self.rows.get

    def __getitem__(self, key: Key) -> Row:
        return self.rows[key]

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows.values())

    def __len__(self) -> int:
        return len(self.rows)

    def _rows_now(self) -> Mapping[Key, Row]:
        return self.rows

    def where(self, includes: Callable[[Row], object]) -> "Subset[Row]":
        return self.followed_by(Subset(self.rows, includes))

    def write(self, key: Key, new: Row | None) -> Row | None:
        """Put a row, or delete it with None; return the one that was there."""
        old = self.rows.get(key)
        if new is None:
            self.rows.pop(key, None)
        else:
            self.rows[key] = new
        for follower in self._followers:
            follower.follow(key, old, new)
        return old

    def insert(self, rows: Mapping[Key, Row]) -> None:
        """Write rows whose keys are all new. It halves the time to index a whole cluster."""
        self.rows.update(rows)
        for follower in self._followers if rows else ():
            follower.follow_new(rows)


class Subset(_Followed[Row], Follower[Row]):
    """Some of a table's rows. A write to any other costs its followers nothing."""

    def __init__(self, rows: Mapping[Key, Row], includes: Callable[[Row], object]) -> None:
        super().__init__()
        self._rows, self._includes = rows, includes

    def _rows_now(self) -> Mapping[Key, Row]:
        return self._among(self._rows)

    def _among(self, rows: Mapping[Key, Row]) -> Mapping[Key, Row]:
        found = list(map(self._includes, rows.values()))
        return rows if all(found) else dict(compress(rows.items(), found))

    def follow(self, key: Key, old: Row | None, new: Row | None) -> None:
        old = old if old is not None and self._includes(old) else None
        new = new if new is not None and self._includes(new) else None
        if old is not None or new is not None:
            for follower in self._followers:
                follower.follow(key, old, new)

    def follow_new(self, rows: Mapping[Key, Row]) -> None:
        if included := self._among(rows):
            for follower in self._followers:
                follower.follow_new(included)


class _Groups(Follower[Row]):
    def __init__(self) -> None:
        self._groups: dict[Hashable, dict[Key, Row]] = {}

    def __getitem__(self, group: Hashable) -> Collection[Row]:
        """A live view: copy it before writing to the table."""
        return self._groups.get(group, _NOTHING).values()

    def _leave(self, group: Hashable, key: Key) -> None:
        members = self._groups[group]
        del members[key]
        if not members:
            del self._groups[group]


class Index(_Groups[Row]):
    """Rows by a value that is computed from each. A row whose value is false is left out."""

    def __init__(self, group_of: Callable[[Row], Hashable]) -> None:
        super().__init__()
        self._group_of = group_of

    def follow(self, key: Key, old: Row | None, new: Row | None) -> None:
        group = None if new is None else self._group_of(new)
        if old is not None and (before := self._group_of(old)) and before != group:
            self._leave(before, key)
        if group and new is not None:
            self._groups.setdefault(group, {})[key] = new

    def follow_new(self, rows: Mapping[Key, Row]) -> None:
        groups, found = self._groups, list(map(self._group_of, rows.values()))
        if not any(found):
            return
        if found.count(found[0]) == len(found):
            groups.setdefault(found[0], {}).update(rows)
            return
        for group, key, row in compress(zip(found, rows, rows.values(), strict=True), found):
            groups.setdefault(group, {})[key] = row


class MultiIndex(_Groups[Row]):
    """Rows by each of several distinct values."""

    def __init__(self, groups_of: Callable[[Row], Collection[Hashable]]) -> None:
        super().__init__()
        self._groups_of = groups_of

    def follow(self, key: Key, old: Row | None, new: Row | None) -> None:
        if old is not None:
            for group in self._groups_of(old):
                self._leave(group, key)
        if new is not None:
            for group in self._groups_of(new):
                self._groups.setdefault(group, {})[key] = new

    def follow_new(self, rows: Mapping[Key, Row]) -> None:
        for key, row in rows.items():
            for group in self._groups_of(row):
                self._groups.setdefault(group, {})[key] = row


class Tally(Follower[Row]):
    """How many rows have each value."""

    def __init__(self, value_of: Callable[[Row], Hashable]) -> None:
        self._value_of = value_of
        self._counts: dict[Hashable, int] = {}

    def __getitem__(self, value: Hashable) -> int:
        return self._counts.get(value, 0)

    def follow(self, key: Key, old: Row | None, new: Row | None) -> None:
        counts = self._counts
        if old is not None:
            value = self._value_of(old)
            counts[value] -= 1
            if not counts[value]:
                del counts[value]
        if new is not None:
            value = self._value_of(new)
            counts[value] = counts.get(value, 0) + 1

    def follow_new(self, rows: Mapping[Key, Row]) -> None:
        for value, count in Counter(map(self._value_of, rows.values())).items():
            self._counts[value] = self._counts.get(value, 0) + count
