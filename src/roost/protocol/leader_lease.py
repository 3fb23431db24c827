"""How long a server can be sure that nobody else was elected.

The store refuses a deposed leader's writes, but most reads never reach the store. A leader loses
its place in two ways, and answers only while neither can have happened:

- Its lease runs out, seconds after its last renewal.
- A standby challenges it, and the challenge stands for a *read lease*, which is far shorter. That
  one begins whenever the store confirms that the leader is unchallenged.

Each is counted from when the server asked, by a clock that goes on during a pause, and a little
short, since two clocks never keep the same pace.
"""

from math import inf

from roost.protocol.heartbeat_timeouts import TAKEOVER_GRACE_NS

READ_LEASE_MS = 200

# Guards against: a lease allows nothing for a slow clock
_TRUSTED_SHARE = 0.9
_RENEWALS_PER_LEASE = 6


def longest_doubt_ns(heartbeat_timeout_ns: int) -> int:
    """How long a deposed leader may keep its nodes, if they are to find its successor in time."""
    return heartbeat_timeout_ns + TAKEOVER_GRACE_NS // 2


def challenge_ns(read_lease_ns: int) -> float:
    """How long a challenge must stand, by a clock that may be fast."""
    return read_lease_ns / _TRUSTED_SHARE


class LeaderLease:
    def __init__(self, lease_ns: int, asked_ns: int, heartbeat_timeout_ns: int) -> None:
        self.renewal_interval_ns = lease_ns // _RENEWALS_PER_LEASE
        self._lease_ns = lease_ns
        self._asked_ns = asked_ns
        self._doubt_ns = min(2 * lease_ns, longest_doubt_ns(heartbeat_timeout_ns))

    def renewed(self, asked_ns: int) -> None:
        self._asked_ns = max(self._asked_ns, asked_ns)

    def is_sure(self, now_ns: int) -> bool:
        # Guards against: a leader reads on a lease that may have run out
        return now_ns < self._asked_ns + self._lease_ns * _TRUSTED_SHARE

    @property
    def hopeless_ns(self) -> int:
        """When to stand down, so that nodes go to look for a successor.

        Not at the first doubt: a store that is choosing a leader of its own extends every lease.
        """
        return self._asked_ns + self._doubt_ns


class ReadLease:
    """It is renewed only for requests, one renewal at a time, so an idle leader asks nothing."""

    def __init__(self, lease_ns: int) -> None:
        self._trusted_ns = lease_ns * _TRUSTED_SHARE
        self._asked_ns = self._end_ns = -inf

    def asking(self, now_ns: int) -> None:
        self._asked_ns = now_ns

    def confirmed(self) -> None:
        self._end_ns = self._asked_ns + self._trusted_ns

    def covers(self, arrived_ns: int) -> bool:
        """A request goes by its arrival, so a store slower than the lease still lets it through."""
        # Guards against: a leader reads though a challenge may have deposed it
        return arrived_ns < self._end_ns

    def is_due(self, arrived_ns: int) -> bool:
        """Halfway, so that a steady flow of requests never waits."""
        return arrived_ns >= self._asked_ns + self._trusted_ns / 2
