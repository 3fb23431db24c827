"""Taking and freeing addresses, in time that does not depend on how full a pool is.

An address that was never used goes first, and then the one that has been free for longest, so as to
outlast what DNS and connection tracking remember of its last holder.
"""

from collections.abc import Container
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
    addresses, used = addresses_of(draft, pool), len(draft.leases_in_pool[pool])
    if used >= len(addresses):
        return take_this(draft, pool, draft.free_leases.oldest(pool).address, holder)
    # The next one, unless addresses were taken out of their order. Then there is a gap before it.
    # Guards against: a new leader forgets the service addresses given out
    unused = (each for each in addresses[used::-1] if not draft.leases.get(lease_key(pool, each)))
    return take_this(draft, pool, next(unused), holder)


def take_this(draft: Draft, pool: str, address: int, holder: str) -> int:
    if known := draft.leases.get(lease_key(pool, address)):
        draft.update(draft.leases, known, state="held", holder=holder)
    else:
        new = Lease(pool=pool, address=address, state="held", holder=holder, **draft.birth())
        draft.put(draft.leases, new)
    return address


def fixed_by(state: Tables, pool: str) -> dict[int, str]:
    """The addresses that jobs ask for by number, which no other gets. Each with its job."""
    current = (v for v in state.versions_fixing[pool] if v is state.current_version(v.job))
    groups = ((each.job, group) for each in current for group in each.spec.groups)
    return {g.fixed_addresses[pool]: job for job, g in groups if pool in g.fixed_addresses}


def is_free(state: Tables, pool: str, address: int) -> bool:
    lease = state.leases.get(lease_key(pool, address))
    return address in addresses_of(state, pool) and (lease is None or lease.state == "free")


def next_unfixed(state: Tables, pool: str, fixed: Container[int]) -> int | None:
    """For a pool with fixed addresses, which is searched from its start."""
    others = (each for each in addresses_of(state, pool) if each not in fixed)
    if unused := next((e for e in others if not state.leases.get(lease_key(pool, e))), None):
        return unused
    free = (e for e in state.leases_in_pool[pool] if e.state == "free" and e.address not in fixed)
    return min(((each.modify_index, each.address) for each in free), default=(0, None))[1]


def free(draft: Draft, lease: Lease) -> None:
    draft.update(draft.leases, lease, state="free", holder="", node_id="", until_ns=0, namespace="")


def lease_of(state: Tables, pool: str, address: int) -> Lease:
    return state.leases[lease_key(pool, address)]
