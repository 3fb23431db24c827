"""Which of a cluster's servers a node tries, and in what order.

The one that last welcomed the node goes first, and one that failed it goes last. A server that is
no longer named is still remembered: a cluster that stops names fewer and fewer, and may come back
with the others.

A frozen server cannot be told from a standby that holds a request through an election. So neither
is given up on: the next server is tried beside it, and the first to answer wins.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from yarl import URL

from roost.host.errors import StartupError
from roost.node.link.errors import LinkError, Rejected

MAX_LEARNED = 9
REST_S = 30


T = TypeVar("T")

HEAD_START_S = 0.5


class KnownServers:
    def __init__(self, given: str, learned: Iterable[str] = ()) -> None:
        """`given` is the operator's list, with commas. Raises StartupError."""
        self._given = list(dict.fromkeys(map(_given, given.split(","))))
        self._order = list(self._given)
        self._rests_until_s: dict[str, float] = {}
        self.learned: list[str] = []
        self.learn(learned)

    def __len__(self) -> int:
        return len(self._order)

    @property
    def first(self) -> str:
        return self._order[0]

    def learn(self, addresses: Iterable[str]) -> bool:
        """Returns whether `learned` changed. A node that was given TLS never does without."""
        named = filter(None, map(_origin, addresses))
        safe = list(filter(_uses_tls, named) if all(map(_uses_tls, self._given)) else named)
        for each in safe:  # The cluster vouches for it: a refusal was from before a restore, say.
            self._rests_until_s.pop(each, None)
        before, self.learned = self.learned, list(dict.fromkeys(safe + self.learned))[:MAX_LEARNED]
        known = self._given + self.learned
        self._order = [each for each in dict.fromkeys(self._order + known) if each in known]
        return set(before) != set(self.learned)

    def insist_on_tls(self) -> None:
        self._given, self._order, self.learned = (
            list(dict.fromkeys(map(with_tls, servers)))
            for servers in (self._given, self._order, self.learned)
        )

    def to_try(self, now_s: float) -> list[str]:
        rested = [each for each in self._order if self._rests_until_s.get(each, now_s) <= now_s]
        return rested or [each for each in self._order if each in self._given]

    def prefer(self, server: str) -> None:
        self._rests_until_s.pop(server, None)
        self._order.sort(key=lambda each: each != server)

    def try_last(self, server: str) -> None:
        self._order.sort(key=lambda each: each == server)

    def back_off(self, server: str, now_s: float) -> None:
        """For one that turned the node away. Not for ever, since an address can change hands."""
        self.try_last(server)
        self._rests_until_s[server] = now_s + REST_S


def with_tls(server: str) -> str:
    return f"https://{server.partition('://')[2]}"


def _given(address: str) -> str:
    if origin := _origin(address.strip()):
        return origin
    raise StartupError(f"the server's address {address!r} is not like http://HOST:PORT")


def _origin(address: str) -> str | None:
    with suppress(ValueError):
        url = URL(address if "://" in address else f"http://{address}")
        if url.scheme in ("http", "https") and url.host:
            return str(url.origin())
    return None


def _uses_tls(server: str) -> bool:
    return server.startswith("https:")


class NoAnswer(Exception):
    def __init__(self, errors: dict[str, LinkError]) -> None:
        self.errors = errors


async def first_to_answer(
    servers: Sequence[str],
    attempt: Callable[[str], Coroutine[Any, Any, T]],
    discard: Callable[[T], Awaitable[object]],
    patience_s: float,
) -> tuple[str, T]:
    """`attempt` raises LinkError, and must do no harm if made twice. Raises NoAnswer."""
    now = asyncio.get_running_loop().time
    give_up_at = now() + patience_s
    idle, errors = deque(servers), dict[str, LinkError]()
    running: dict[asyncio.Task[T], str] = {}
    is_due = True
    try:
        while now() < give_up_at:
            if idle and (is_due or idle[0] not in errors):
                server = idle.popleft()
                running[asyncio.create_task(attempt(server))] = server
            if not running:
                break
            done, _ = await asyncio.wait(
                running, timeout=HEAD_START_S, return_when=asyncio.FIRST_COMPLETED
            )
            is_due = not done
            for task in done:
                server = running.pop(task)
                try:
                    return server, task.result()
                except LinkError as error:
                    errors[server] = error
                    if not isinstance(error, Rejected):
                        idle.append(server)
        silent = {each: LinkError(f"the server at {each} does not answer") for each in servers}
        raise NoAnswer(silent | errors)
    finally:
        for task in running:
            task.cancel()
        for late in await asyncio.gather(*running, return_exceptions=True):
            if not isinstance(late, BaseException):
                await discard(late)
