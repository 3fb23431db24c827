"""The metrics of the cluster, and of one server.

The cluster's are counted from the state when read, so none goes stale. There may be a commit
between any two of them.
"""

import resource
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from roost import __version__
from roost.api.limits.admission import Admission
from roost.api.services import Services
from roost.api.views.jobs import summary_view
from roost.core.backups.schedules import schedules
from roost.core.network import pools
from roost.model.network import NODE_POOL, SERVICE_POOL
from roost.model.record import SECOND
from roost.server.loop import Server
from roost.server.timings import Durations
from roost.state.committed import Committed


class Measure(NamedTuple):
    name: str
    value: float
    labels: dict[str, str] = {}


def cluster_gauges(state: Committed, shows: Callable[[str], bool]) -> Iterator[Measure]:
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
    yield from _of_backups(state, shows)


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


def _of_backups(state: Committed, shows: Callable[[str], bool]) -> list[Measure]:
    found = []
    for each in schedules(state):
        scope, last = each.scope, each.last_whole(state)
        if scope.kind == "cluster" or shows(scope.namespace):
            labels = {"namespace": scope.namespace, "job": scope.name, "task_group": scope.part}
            is_ailing = bool(each.trouble(state, time.time_ns()))
            taken_s = last.outcome.taken_ns // SECOND if last else 0
            found.append(Measure("roost.backup.needs_attention", int(is_ailing), labels))
            found.append(Measure("roost.backup.last_success_seconds", taken_s, labels))
    return found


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


def timings(server: Server) -> dict[str, Durations]:
    return {
        "roost.loop.lag_seconds": server.timings.lag,
        "roost.step.seconds": server.timings.step,
        "roost.commit.seconds": server.timings.commit,
    }


def counters(server: Server, admission: Admission) -> Iterator[Measure]:
    missed = server.leader.core.missed_wakeups if server.leads else 0
    yield Measure("roost.scheduler.missed_wakeups", missed)
    for reason in ("requests", "uploads", "work"):
        yield Measure("roost.http.refused", admission.refusals[reason], {"reason": reason})
    for reason in ("idle", "headers", "body", "reader", "room"):
        yield Measure("roost.http.cut_off", admission.connections.cuts[reason], {"reason": reason})
    yield Measure("process.cpu_seconds", time.process_time())


def server_gauges(services: Services, admission: Admission) -> Iterator[Measure]:
    server, election = services.server, services.election
    leader = server.leader if server.leads else None
    yield Measure("roost.build_info", 1, {"version": __version__})
    yield Measure("roost.leader", int(election.leads if election else server.leads))
    yield Measure("roost.has_leader", int(bool(election.leader) if election else server.leads))
    yield Measure("roost.servers", len(election.members) if election else 1)
    yield Measure("roost.term", server.state.cluster.term)
    yield Measure("roost.index", server.state.index)
    yield Measure("roost.links", leader.sessions.link_count if leader else 0)
    depths = {
        "commands": leader.commits.waiting if leader else 0,
        "jobs": leader.core.keys_waiting if leader else 0,
        "requests": admission.turns.waiting,
    }
    for queue, depth in depths.items():
        yield Measure("roost.queue.depth", depth, {"queue": queue})
    yield Measure("roost.http.connections", len(admission.connections))
    yield Measure("roost.http.connections_limit", admission.connections.room)
    yield Measure("roost.http.requests", admission.requests.used)
    yield Measure("roost.http.requests_limit", admission.requests.most)
    resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
    yield Measure("process.resident_memory_bytes", resident_pages * resource.getpagesize())
