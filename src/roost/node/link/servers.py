"""Which of a cluster's servers a node tries, and in what order. It does no I/O.

The one that last welcomed the node goes first, and one that failed it goes last. A server that is
no longer named is still remembered: a cluster that stops names fewer and fewer, and may come back
with the others.
"""

from collections.abc import Iterable
from contextlib import suppress

from yarl import URL

from roost.host.errors import StartupError

MAX_LEARNED = 9
REST_S = 30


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

    def doubt(self, server: str) -> None:
        self._order.sort(key=lambda each: each == server)

    def shun(self, server: str, now_s: float) -> None:
        """For one that turned the node away. Not for ever, since an address can change hands."""
        self.doubt(server)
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
