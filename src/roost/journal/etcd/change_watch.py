"""A watch that only says when to read again.

Nothing is learnt from its events, so nothing is lost when it breaks, is compacted away, or hangs on
a frozen member. The reader also reads once a second, which finds a member that works, and the
watch then moves there. It is spared that while other reads show that nothing at all has changed.
"""

import asyncio
from contextlib import aclosing, suppress

from roost.journal.contract import JournalError
from roost.journal.etcd import kv
from roost.journal.etcd.client import Client

_POLL_S = 1
_RETRY_S = 0.25


class ChangeWatch:
    def __init__(self, client: Client, key: str, end: str = "") -> None:
        self._client = client
        self._request = {"create_request": kv.span(key, end)}
        self._endpoint = ""
        self._watches: set[asyncio.Task[None]] = set()
        self._revision = 0
        self._rung = asyncio.Event()
        self._polls: dict[asyncio.Timeout, int] = {}  # With the revision that each has read.

    async def wait(self, read_at: int) -> None:
        """Until the keys may have changed since that revision."""
        if self._endpoint != self._client.favourite or not self._watches:
            self.stop()
            self._endpoint = self._client.favourite
            watch = asyncio.create_task(self._watch(self._endpoint))
            self._watches.add(watch)
            watch.add_done_callback(self._watches.discard)
        with suppress(TimeoutError):
            async with asyncio.timeout(_POLL_S) as poll:
                self._polls[poll] = read_at
                try:
                    while self._revision <= read_at:
                        self._rung.clear()
                        await self._rung.wait()
                finally:
                    del self._polls[poll]

    def note(self, revision: int) -> None:
        """Another read has just found etcd at this revision."""
        for poll, read_at in self._polls.items():
            is_current = read_at == revision and self._endpoint == self._client.favourite
            if is_current and not poll.expired():
                poll.reschedule(asyncio.get_running_loop().time() + _POLL_S)

    def stop(self) -> None:
        self._endpoint, self._revision = "", 0
        for watch in self._watches:
            watch.cancel()

    async def _watch(self, endpoint: str) -> None:
        while True:
            with suppress(JournalError):
                async with aclosing(self._client.stream(endpoint, "watch", self._request)) as news:
                    # The first says that the watch stands, and so covers what came before it.
                    async for each in news:
                        if each.get("canceled"):
                            break
                        self._revision = int(each.get("header", {}).get("revision", 0))
                        self._rung.set()
            self._revision = 0
            await asyncio.sleep(_RETRY_S)
