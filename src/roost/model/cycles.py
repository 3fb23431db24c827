"""The search for things that wait for each other: jobs, groups, services or a file's locals."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def cycles(starts: Iterable[T], awaited: Callable[[T], Iterable[T]]) -> Iterator[list[T]]:
    """Cycles that `starts` lead to. In one, each member awaits the next, and the last the first.

    If the first start is on any cycle, one of those found begins with it, which `graphlib` does not
    promise. `awaited` is asked once for each node that is reached.
    """
    done: set[T] = set()
    # The path from a start, with what each of its nodes has yet to follow.
    path: dict[T, Iterator[T]] = {}
    unstarted = iter(starts)
    while True:
        for node in next(reversed(path.values()), unstarted):
            if node in path:
                members = list(path)
                yield members[members.index(node) :]
            elif node not in done:
                path[node] = iter(awaited(node))
                break
        else:
            if not path:
                return
            done.add(path.popitem()[0])
