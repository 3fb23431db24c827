"""Why no node took an allocation. Each node counts once, under the first thing that it fails.

The flags that a node lacks count as one thing, and come after the constraints: nobody should be
told to restart a node that is ruled out anyway, or to restart one twice.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import compress

import numpy as np

from roost.core.network.conflicts import taken_ports
from roost.core.place.candidates import Candidates
from roost.core.place.constraints import Filter, filters, in_datacenters, in_pool
from roost.core.place.matrix import Mask
from roost.core.place.usage import CPU, DISK, MEMORY, PORTS
from roost.model.allowances import MISSING_FLAGS
from roost.model.registration import job_key, job_name_for
from roost.model.shortfall import FULL_DISK, NO_VOLUME, Lack, Shortfall

_DIMENSIONS: tuple[tuple[int, str, Lack], ...] = (
    (CPU, "cpu", "capacity"),
    (MEMORY, "memory", "capacity"),
    (DISK, "disk", "capacity"),
    (PORTS, "network: no free port", "port"),
)
_HOLDERS_NAMED = 5
_NODES_NAMED = 3

Refusals = dict[str, list[int]]  # The rows of the nodes, for each cause.


def explain(
    candidates: Candidates, short: Mask, considered: Mask | None, has_volumes: Mask | None
) -> Shortfall:
    """`short` has, for each node and dimension, whether too little is free."""
    matrix, job = candidates.matrix, candidates.job
    full = matrix.short_of_disk()
    pool = in_pool(matrix, job) & (matrix.takes_work | full)
    left = pool & in_datacenters(matrix, job)
    available = _per_datacenter(candidates, left)
    if considered is not None:
        left &= considered

    def refuse(refusals: Refusals, cause: str, refused: Mask) -> bool:
        rows = np.flatnonzero(left & refused).tolist()
        left[rows] = False
        if rows:
            refusals.setdefault(cause, []).extend(rows)
        return bool(rows)

    own = [*filters(matrix, job, candidates.group)]
    rules = [each for each in own if not each.flag]
    rules += _by_missing_flags([each for each in own if each.flag], left)
    if has_volumes is not None:
        rules.append(Filter(NO_VOLUME, has_volumes))
    rules += [Filter(each.rule, each.terms()[each.codes] == 0) for each in candidates.distinct]
    filtered: Refusals = {}
    for each in rules:
        refuse(filtered, each.rule, ~each.admits)
    exhausted: Refusals = {}
    refuse(exhausted, FULL_DISK, full)
    lacks = {lack for at, name, lack in _DIMENSIONS if refuse(exhausted, name, short[:, at])}
    if collisions := _collisions(candidates, np.flatnonzero(left & short[:, -1]).tolist()):
        lacks.add("port")
        exhausted |= collisions
    return Shortfall(
        queued=0,
        lacks=tuple(sorted(lacks)),
        node_pool=job.node_pool,
        nodes_in_pool=int(np.count_nonzero(pool)),
        available=available,
        filtered={cause: len(rows) for cause, rows in filtered.items()},
        exhausted={cause: len(rows) for cause, rows in exhausted.items()},
        examples={
            cause: tuple(sorted(matrix.nodes[row].name for row in rows[:_NODES_NAMED]))
            for cause, rows in (filtered | exhausted).items()
        },
        needs=candidates.demand.resources,
        most_free={
            name: max(0, int(candidates.free[exhausted[name], at].max()))
            for at, name, _ in _DIMENSIONS
            if name in exhausted
        },
    )


def missing_flags(candidates: Candidates) -> dict[str, str]:
    """By id, the nodes that nothing but their flags rules out, each with those that it lacks."""
    matrix, job = candidates.matrix, candidates.job
    own = [*filters(matrix, job, candidates.group)]
    left = in_pool(matrix, job) & in_datacenters(matrix, job)
    for each in (each for each in own if not each.flag):
        left &= each.admits
    return {
        matrix.nodes[row].id: each.rule.removeprefix(MISSING_FLAGS)
        for each in _by_missing_flags([each for each in own if each.flag], left)
        for row in np.flatnonzero(left & ~each.admits).tolist()
    }


def _by_missing_flags(rules: list[Filter], nodes: Mask) -> Iterator[Filter]:
    """A rule for each set of flags that some of the nodes lack."""
    rules = [each for each in rules if not each.admits.all()]
    if not rules:
        return
    lacking = np.array([~each.admits for each in rules]).T
    for lacks in sorted(set(map(tuple, lacking[nodes & lacking.any(axis=1)].tolist()))):
        flags = dict.fromkeys(each.flag for each in compress(rules, lacks))
        yield Filter(MISSING_FLAGS + " ".join(flags), (lacking != lacks).any(axis=1))


def _per_datacenter(candidates: Candidates, nodes: Mask) -> dict[str, int]:
    column = candidates.matrix.column("${node.datacenter}")
    counts = np.bincount(column.codes[nodes], minlength=len(column.values)).tolist()
    named = {name: 0 for name in candidates.job.datacenters if "*" not in name}
    return named | {name: n for name, n in zip(column.values, counts, strict=True) if name and n}


def _collisions(candidates: Candidates, rows: list[int]) -> Refusals:
    holders = sorted(candidates.port_holders.values(), key=lambda each: each.create_index)
    holder_on = {each.node_id: each for each in holders}
    collisions: Refusals = defaultdict(list)
    for row in rows:
        # A node without a holder was given the ports a moment ago, for this very group.
        node, demand = candidates.matrix.nodes[row], candidates.demand
        if served := next(taken_ports(node, demand.mapped_ports), None):
            cause = f"network: a program of the machine listens on port {served.span}"
            collisions[cause].append(row)
            continue
        holder = holder_on.get(node.id)
        port = demand.collision(holder.ports if holder else (), node) or demand.exclusive_ports[0]
        collision = f"network: reserved port collision {port.label}={port.value}"
        reader = job_key(candidates.job.namespace, candidates.job.id)
        named = f"{collision}, held by {job_name_for(reader, holder.job if holder else reader)}"
        few = named in collisions or len(collisions) < _HOLDERS_NAMED
        collisions[named if few else collision].append(row)
    return collisions
