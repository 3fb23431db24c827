"""The metrics that tell of one server, and not of the cluster."""

import resource
import time
from collections.abc import Iterator
from pathlib import Path

from roost import __version__
from roost.api.limits.admission import Admission
from roost.api.services import Services
from roost.api.views.metrics import Measure
from roost.server.loop import Server
from roost.server.vitals import Durations


def timings(server: Server) -> dict[str, Durations]:
    return {
        "roost.loop.lag_seconds": server.vitals.lag,
        "roost.step.seconds": server.vitals.step,
        "roost.commit.seconds": server.vitals.commit,
    }


def counters(server: Server, admission: Admission) -> Iterator[Measure]:
    missed = server.leader.core.missed_wakeups if server.leads else 0
    yield Measure("roost.scheduler.missed_wakeups", missed)
    for reason in ("requests", "uploads", "work"):
        yield Measure("roost.http.refused", admission.refusals[reason], {"reason": reason})
    for reason in ("idle", "headers", "body", "reader", "room"):
        yield Measure("roost.http.cut_off", admission.connections.cuts[reason], {"reason": reason})
    yield Measure("process.cpu_seconds", time.process_time())


def gauges(services: Services, admission: Admission) -> Iterator[Measure]:
    server, election = services.server, services.election
    leader = server.leader if server.leads else None
    yield Measure("roost.build_info", 1, {"version": __version__})
    yield Measure("roost.leader", int(election.leads if election else server.leads))
    yield Measure("roost.has_leader", int(bool(election.leader) if election else server.leads))
    yield Measure("roost.servers", len(election.roll.members) if election else 1)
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
