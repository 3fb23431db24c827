"""Gauges under Nomad's names. They are counted from the state when read, so none goes stale."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from roost.api.views.jobs import summary_view
from roost.state.committed import Committed


class Measure(NamedTuple):
    name: str
    value: int
    labels: dict[str, str] = {}


def gauges(state: Committed) -> Iterator[Measure]:
    statuses = Counter[str](each.status for each in state.jobs)
    for status in ("pending", "running", "dead"):
        yield Measure(f"nomad.nomad.job_status.{status}", statuses[status])
    waiting = Counter(each.status for each in state.evaluations)
    yield Measure("nomad.nomad.blocked_evals.total_blocked", waiting["blocked"])
    yield Measure("nomad.nomad.broker.total_waiting", waiting["pending"])
    yield Measure("nomad.nomad.heartbeat.active", sum(n.status == "ready" for n in state.nodes))
    yield from _of_jobs(state)
    yield from _of_nodes(state)


def _of_jobs(state: Committed) -> Iterator[Measure]:
    for registration in state.jobs:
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
    for node in state.nodes:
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
            yield Measure(
                f"nomad.client.unallocated.{name}", getattr(own.capacity, field) - held, labels
            )
        for status in ("pending", "running"):
            count = sum(each.status == status for each in holders)
            yield Measure(f"nomad.client.allocations.{status}", count, labels)
