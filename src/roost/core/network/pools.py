"""Taking and freeing addresses, in time that does not depend on how full a pool is.

An address that was never used goes first, and then the one that has been free for longest, so as to
outlast what DNS and connection tracking remember of its last holder.
"""

from functools import lru_cache

from roost.model.network import Lease, lease_key, split_cluster_range, usable
from roost.state.draft import Draft
from roost.state.tables import Tables

_usable = lru_cache(maxsize=4096)(usable)
_halves = lru_cache(maxsize=1)(split_cluster_range)


def addresses_of(state: Tables, pool: str) -> range:
    """Empty for a network that does not exist."""
    if network := state.networks.get(pool):
        return _usable(network.subnet)
    half = _halves(state.cluster.cluster_range).get(pool)
    return _usable(half) if half else range(0)


def free_count(state: Tables, pool: str) -> int:
    counts = state.lease_counts
    return len(addresses_of(state, pool)) - counts[pool, "held"] - counts[pool, "quarantined"]


def take(draft: Draft, pool: str, holder: str) -> int:
    # Guards against: a new leader forgets the service addresses given out
    addresses, used = addresses_of(draft, pool), len(draft.leases_in_pool[pool])
    if used < len(addresses):
        lease = Lease(
            pool=pool, address=addresses[used], state="held", holder=holder, **draft.birth()
        )
        return draft.put(draft.leases, lease).address
    lease = draft.free_leases.oldest(pool)
    return draft.update(draft.leases, lease, state="held", holder=holder).address


def free(draft: Draft, lease: Lease) -> None:
    draft.update(draft.leases, lease, state="free", holder="", node_id="", until_ns=0, namespace="")


def lease_of(state: Tables, pool: str, address: int) -> Lease:
    return state.leases[lease_key(pool, address)]
