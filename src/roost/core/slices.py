"""Work that can be set aside for a moment, so that a server stays responsive while it decides.

It is a generator, and yields wherever the draft may be left alone. Readers see only committed
state, so they may run then; another step or question may not. Pausing changes no decision.
"""

from collections.abc import Generator
from typing import TypeVar

T = TypeVar("T")

Sliced = Generator[None, None, T]


def at_once(work: Sliced[T]) -> T:
    try:
        while True:
            next(work)
    except StopIteration as finished:
        result: T = finished.value
        return result
