"""Keeps what one request has made for a moment, since others often want the same at the same time.

A commit wakes all readers of the event stream, and all blocking queries on a list. A key names
everything that its value was made from, so nothing is ever invalidated: it is only forgotten.
"""

import asyncio
from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")

MOST_ROWS = 20_000  # Of one or two kilobytes each.
_KEPT_S = 1


class Shared(Generic[T]):
    def __init__(self) -> None:
        self._kept: dict[Hashable, T] = {}
        self._rows = 0
        self._expiry: asyncio.TimerHandle | None = None

    def get(self, key: Hashable) -> T | None:
        return self._kept.get(key)

    def keep(self, key: Hashable, value: T, rows: int) -> None:
        if self._rows + rows > MOST_ROWS:
            self._forget()
        self._kept[key] = value
        self._rows += 1 + rows
        self._expiry = self._expiry or asyncio.get_running_loop().call_later(_KEPT_S, self._forget)

    def _forget(self) -> None:
        if self._expiry:
            self._expiry.cancel()
        self._kept, self._rows, self._expiry = {}, 0, None
