"""Each pool's free addresses, in the order in which they were freed."""

import heapq
from collections import Counter

from roost.model.network import Lease, lease_key
from roost.state.table import Follower, Key, Table


class FreeLeases(Follower[Lease]):
    """A heap for each pool. An entry whose row has since changed is dropped when it surfaces."""

    def __init__(self, leases: Table[Lease]) -> None:
        self._leases = leases
        self._heaps: dict[str, list[tuple[int, int]]] = {}
        self._counts: Counter[str] = Counter()

    def follow(self, key: Key, old: Lease | None, new: Lease | None) -> None:
        if old is not None and old.state == "free":
            self._counts[old.pool] -= 1
            if not self._counts[old.pool]:
                del self._counts[old.pool], self._heaps[old.pool]
        if new is not None and new.state == "free":
            self._counts[new.pool] += 1
            heapq.heappush(self._heaps.setdefault(new.pool, []), (new.modify_index, new.address))

    def oldest(self, pool: str) -> Lease:
        heap = self._heaps[pool]
        while True:
            index, address = heap[0]
            lease = self._leases.get(lease_key(pool, address))
            if lease and lease.state == "free" and lease.modify_index == index:
                return lease
            heapq.heappop(heap)
