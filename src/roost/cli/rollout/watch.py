"""Reads the server's verdict whenever it may have changed, through a restart of the server too."""

import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from roost.cli.client import Client, Unreachable
from roost.cli.output import Json, warn

_PATIENCE_S = 60
_RETRY_S = 0.25
_WAIT = "500ms"
_GRACE_S = 0.5
_ALLOCATIONS_PER_S = 20_000

_Reading = TypeVar("_Reading")


def readings(read: Callable[[], _Reading | None]) -> Iterator[_Reading | None]:
    """What `read` returns, again and again, and None for each time that the server is away."""
    answered_s, is_away = time.monotonic(), False
    while True:
        try:
            reading = read()
        except Unreachable:
            if time.monotonic() - answered_s > _PATIENCE_S:
                raise
            if not is_away:
                warn("the server does not answer; trying again")
            is_away = True
            yield None
            time.sleep(_RETRY_S)
        else:
            answered_s, is_away = time.monotonic(), False
            yield reading


def statuses(client: Client, path: str, **query: object) -> Iterator[Json | None]:
    """The answers of a `status` route, twice a second at least."""
    index = 0

    def read() -> Json:
        nonlocal index
        status, index = client.get_after(path, index, _WAIT, **query)
        return dict(status)

    for status in readings(read):
        yield status
        if status:  # The server reads all of a job to judge it, so a large one is asked less often.
            jobs = status.get("Services", [status])
            size = sum(group["Wanted"] for each in jobs for group in each["Groups"])
            time.sleep(min(1, size / _ALLOCATIONS_PER_S))


class Follower:
    """Keeps one job's latest status, and says when the wait for it is over."""

    def __init__(self) -> None:
        self.status: Json = {}
        self._said_s = 0.0

    def take(self, status: Json) -> None:
        """A failure stands, even if the job goes on to try again."""
        if self.status.get("Outcome") == "failed" and not self._may_pass:
            return
        if status["Message"] != self.status.get("Message"):
            self._said_s = time.monotonic()
        if status["Version"] is None:  # It is no longer kept.
            status = status | {key: self.status.get(key) for key in ("Version", "Service")}
        self.status = status

    @property
    def is_over(self) -> bool:
        is_new = time.monotonic() - self._said_s < _GRACE_S
        return bool(self.status.get("Outcome")) and not (self._may_pass and is_new)

    @property
    def _may_pass(self) -> bool:
        """A node that is just joining, or a check's next run, may change it."""
        return bool(self.status["Outcome"] == "unplaced" or self.status["Blames"] == "health")
