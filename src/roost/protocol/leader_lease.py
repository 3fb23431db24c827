"""How long a server can be sure that nobody else was elected.

The store refuses a deposed leader's writes, but reads never reach the store. So a leader answers
only while its lease cannot have run out. That is counted from when it asked for the renewal, by a
clock that goes on during a pause, and a little short, since two clocks never keep the same pace.
"""

# Guards against: a lease allows nothing for a slow clock
_TRUSTED_SHARE = 0.9
_RENEWALS_PER_LEASE = 6


class LeaderLease:
    def __init__(self, lease_ns: int, asked_ns: int) -> None:
        self.renewal_interval_ns = lease_ns // _RENEWALS_PER_LEASE
        self._lease_ns = lease_ns
        self._asked_ns = asked_ns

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
        return self._asked_ns + 2 * self._lease_ns
