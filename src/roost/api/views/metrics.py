"""Gauges of the cluster. They are counted from the state when read, so none goes stale.

There may be a commit between any two of them.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from roost.api.views.jobs import summary_view
from roost.core.network import pools
from roost.model.network import NODE_POOL, SERVICE_POOL
from roost.state.committed import Committed


class Measure(NamedTuple):
    name: str
    value: float
    labels: dict[str, str] = {}


def gauges(state: Committed, shows: Callable[[str], bool]) -> Iterator[Measure]:
    statuses = Counter[str](each.status for each in state.jobs)
    for status in ("pending", "running", "dead"):
        yield Measure(f"nomad.nomad.job_status.{status}", statuses[status])
    waiting = Counter(each.status for each in state.evaluations)
    yield Measure("nomad.nomad.blocked_evals.total_blocked", waiting["blocked"])
    yield Measure("nomad.nomad.broker.total_waiting", waiting["pending"])
    yield Measure("nomad.nomad.heartbeat.active", sum(n.status == "ready" for n in state.nodes))
    yield from _of_pools(state)
    yield from _of_jobs(state, shows)
    yield from _of_nodes(state)


def _of_pools(state: Committed) -> Iterator[Measure]:
    for pool in [NODE_POOL, SERVICE_POOL, *(each.name for each in state.networks)]:
        counts = {each: state.lease_counts[pool, each] for each in ("held", "quarantined")}
        for use, count in (counts | {"free": pools.free_count(state, pool)}).items():
            yield Measure("roost.pool.addresses", count, {"pool": pool, "state": use})


def _of_jobs(state: Committed, shows: Callable[[str], bool]) -> Iterator[Measure]:
    for job in [each.job for each in state.jobs if shows(each.job)]:
        if (registration := state.jobs.get(job)) is None:
            continue
        version = state.versions[registration.job_index]
        spec = version.spec
        labels = {"job": spec.id, "namespace": spec.namespace}
        if spec.parent_id:
            labels["parent_id"] = spec.parent_id
        for group, counts in summary_view(state, registration, version)["Summary"].items():
            own = labels | {"task_group": group}
            for status, count in counts.items():
                yield Measure(f"nomad.nomad.job_summary.{status.lower()}", count, own)


def _of_nodes(state: Committed) -> Iterator[Measure]:
    for node in list(state.nodes):
        own = node.fingerprint
        labels = {
            "host": own.name,
            "node_id": node.id,
            "datacenter": own.datacenter,
            "node_class": own.node_class or "none",
            "node_pool": own.node_pool,
            "node_status": node.status,
            "node_scheduling_eligibility": "eligible" if node.eligible else "ineligible",
        }
        holders = [each for each in state.allocations_on_node[node.id] if not each.ended]
        for name, field in (("cpu", "cpu_mhz"), ("memory", "memory_mb"), ("disk", "disk_mb")):
            held = sum(getattr(each.resources, field) for each in holders)
            yield Measure(f"nomad.client.allocated.{name}", held, labels)
            left = max(0, getattr(own.capacity, field) - held)
            yield Measure(f"nomad.client.unallocated.{name}", left, labels)
        yield Measure("roost.node.short_of_disk", int(bool(own.disk_pressure)), labels)
        for status in ("pending", "running"):
            count = sum(each.observed.status == status for each in holders)
            yield Measure(f"nomad.client.allocations.{status}", count, labels)
