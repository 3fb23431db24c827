"""Why no node took an allocation. Each node counts once, under the first thing that it fails."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from roost.core.place.census import Distinct
from roost.core.place.constraints import Filter, filters, in_datacenters, in_pool
from roost.core.place.demand import Demand
from roost.core.place.matrix import CPU, DISK, MEMORY, PORTS, Mask
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.evaluation import Lack, Shortfall
from roost.model.job import Group, Job
from roost.model.registration import split_job_key

_DIMENSIONS: tuple[tuple[int, str, Lack], ...] = (
    (CPU, "cpu", "capacity"),
    (MEMORY, "memory", "capacity"),
    (DISK, "disk", "capacity"),
    (PORTS, "network: no free port", "port"),
)
_HOLDERS_NAMED = 5


def explain(
    work: Workspace,
    job: Job,
    group: Group,
    demand: Demand,
    distinct: Sequence[Distinct],
    short: Mask,
    port_holders: Sequence[Allocation],
) -> Shortfall:
    """`short` has, for each node and dimension, whether too little is free."""
    matrix = work.matrix
    pool = in_pool(matrix, job) & matrix.takes_work
    left = pool & in_datacenters(matrix, job)
    column = matrix.column("${node.datacenter}")
    per_datacenter = np.bincount(column.codes[left], minlength=len(column.values)).tolist()
    available = {name: 0 for name in job.datacenters if "*" not in name}
    available |= {
        name: n for name, n in zip(column.values, per_datacenter, strict=True) if name and n
    }

    def refuse(tally: Counter[str], rule: str, refused: Mask) -> bool:
        count = int(np.count_nonzero(left & refused))
        left[refused] = False
        tally.update({rule: count} if count else {})
        return count > 0

    filtered: Counter[str] = Counter()
    crowding = [Filter(each.rule, each.terms()[each.codes] == 0) for each in distinct]
    for each in (*filters(matrix, job, group), *crowding):
        refuse(filtered, each.rule, ~each.admits)
    exhausted: Counter[str] = Counter()
    lacks = {lack for at, name, lack in _DIMENSIONS if refuse(exhausted, name, short[:, at])}
    if left.any():
        lacks.add("port")
        nodes = [matrix.nodes[row].id for row in np.flatnonzero(left).tolist()]
        exhausted += _collisions(job, demand, nodes, port_holders)
    return Shortfall(
        queued=0,
        lacks=tuple(sorted(lacks)),
        node_pool=job.node_pool,
        nodes_in_pool=int(np.count_nonzero(pool)),
        available=available,
        filtered=dict(filtered),
        exhausted=dict(exhausted),
    )


def _collisions(
    job: Job, demand: Demand, node_ids: list[str], holders: Sequence[Allocation]
) -> Counter[str]:
    holder_on = {each.node_id: each for each in holders}
    collisions: Counter[str] = Counter()
    for node_id in node_ids:
        # A node without a holder was given the ports a moment ago, for this very group.
        holder = holder_on.get(node_id)
        held = {port.value for port in holder.ports} if holder else None
        port = next(p for p in demand.exclusive_ports if held is None or p.value in held)
        collision = f"network: reserved port collision {port.label}={port.value}"
        named = f"{collision}, held by job {split_job_key(holder.job)[1] if holder else job.id}"
        collisions[
            named if named in collisions or len(collisions) < _HOLDERS_NAMED else collision
        ] += 1
    return collisions
